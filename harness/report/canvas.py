"""Set the style that all figures share, and render figures as SVG and PNG, and pages as HTML.

The same data always give the same bytes.
"""

import base64
import hashlib
import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

WIDTH, NARROW_WIDTH = 8.0, 4.3
INK, GREY, BLUE, ORANGE = "#1c2430", "#7b8494", "#0b63b6", "#c75b00"
PALETTE = (BLUE, "#e69f00", "#009e73", "#aab2bf", "#cc79a7", "#56b4e9", ORANGE, INK)
_SCRIPTS = ("episodes.js", "list.js", "transcript.js", "viewer.js")
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": "#e6e9ee",
    "legend.frameon": False,
    "svg.hashsalt": "bimode",
}


class Picture(NamedTuple):
    svg: bytes
    png: bytes
    narrow_svg: bytes = b""
    """A version for a phone's screen. A figure that has none scrolls sideways there."""


def data_address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


@contextmanager
def figure_style() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def shorten(name: str, limit: int = 36) -> str:
    """Make a name fit a figure's label, by cutting out its middle."""
    # Matplotlib copies each label into an XML comment, where a control character would break the SVG.
    name = "".join(character if character.isprintable() else "?" for character in name)
    return name if len(name) <= limit else f"{name[: limit // 2]}…{name[-(limit // 2 - 1) :]}"


def save(figure: Figure, narrow_too: bool = False) -> Picture:
    svg, png = _laid_out_svg(figure), io.BytesIO()
    figure.savefig(png, format="png", dpi=160, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    if not narrow_too:
        return Picture(svg, png.getvalue())
    figure.set_size_inches(NARROW_WIDTH, figure.get_figheight() + 0.6)
    figure.set_layout_engine("constrained")
    for legend in list(figure.legends):
        labels = [textwrap.fill(text.get_text(), 30) for text in legend.get_texts()]
        figure.legend(
            [*filter(None, legend.legend_handles)], labels, loc="outside lower center", ncols=2, fontsize=8
        )
        legend.remove()
    for axes in figure.axes:
        axes.set_xlabel(textwrap.fill(axes.get_xlabel(), 36))
    return Picture(svg, png.getvalue(), _laid_out_svg(figure))


def _laid_out_svg(figure: Figure) -> bytes:
    """Compute the figure's layout once, freeze it, and render the figure as SVG.

    Otherwise saving each format would compute the layout again.
    """
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def render_page(template: str, **values: Any) -> str:
    """Render a template as one HTML file, with its scripts and styles inside it."""
    folder = Path(__file__).with_name("templates")
    script = "\n".join((folder / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    style = (folder / "page.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = Environment(
        loader=FileSystemLoader(folder), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["data_address"] = data_address
    return environment.get_template(template).render(script=script, digest=digest, style=style, **values)
