"""The look that all figures and pages share. The same data give the same bytes."""

import base64
import hashlib
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

WIDTH = 8.0
INK, GREY, BLUE, ORANGE = "#1c2430", "#7b8494", "#0b63b6", "#c75b00"
PALETTE = (BLUE, "#e69f00", "#009e73", "#aab2bf", "#cc79a7", "#56b4e9", ORANGE, INK)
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

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def short(name: str, limit: int = 36) -> str:
    # Matplotlib copies each label into an XML comment, where a control character would break the SVG.
    name = "".join(character if character.isprintable() else "?" for character in name)
    return name if len(name) <= limit else f"{name[: limit // 2]}…{name[1 - limit // 2 :]}"


def save(figure: Figure) -> Picture:
    svg, png = io.BytesIO(), io.BytesIO()
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # Otherwise each format lays it out, and draws it, twice.
    figure.savefig(png, format="png", dpi=160, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Picture(svg.getvalue(), png.getvalue())


def render_page(template: str, **values: Any) -> str:
    """One HTML file that needs nothing else."""
    folder = Path(__file__).with_name("templates")
    script, style = ((folder / name).read_text(encoding="utf-8") for name in ("viewer.js", "page.css"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = Environment(
        loader=FileSystemLoader(folder), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template(template).render(script=script, digest=digest, style=style, **values)
