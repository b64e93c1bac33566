"""Fill the HTML templates. Each page is one file that needs nothing else."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..analysis.metrics import LABELS
from ..analysis.run import Run
from ..analysis.summary import Summary
from . import tables
from .canvas import Picture
from .transcripts import Transcripts

_FOLDER = Path(__file__).parent / "templates"


def render_page(template: str, **values: Any) -> str:
    script, style = ((_FOLDER / name).read_text(encoding="utf-8") for name in ("viewer.js", "page.css"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = Environment(
        loader=FileSystemLoader(_FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template(template).render(script=script, digest=digest, style=style, **values)


def render_report(run: Run, summary: Summary, pictures: dict[str, Picture], transcripts: Transcripts) -> str:
    return render_page(
        "report.html",
        run=run,
        summary=summary,
        pictures=pictures,
        transcripts=transcripts,
        tables=tables,
        primary=LABELS[summary.primary_metric],
    )
