"""Put a report's files into a folder. An earlier report's files are replaced, and no other file ever is."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from bimode.base.errors import UsageError

from ..storage.files import write_atomically
from ..storage.folder import RunFolder
from .summary import Summary

FIGURE_NAMES = ("forest", "ranking", "ladder", "pairs", "time", "tokens")
_FIGURES = {f"figures/{name}.{suffix}" for name in FIGURE_NAMES for suffix in ("svg", "png")}
_ALL = {"summary.json", "summary.md", "report.html", "episodes.csv", *_FIGURES}


def write_files(source: Path, out: Path, summary: Summary, files: Mapping[str, str | bytes]) -> None:
    if out.is_dir() and out.samefile(source):
        ours = _ALL
    elif RunFolder(out).exists():
        raise UsageError(f"{out} is another run's folder, and has its own report. Choose another --out.")
    else:
        ours = _written_earlier(out)
    for name in sorted(_ALL - ours):
        if os.path.lexists(out / name) and (out / name).resolve() != source.resolve():
            raise UsageError(f"{out / name} is not bimode's, and could be overwritten. Choose another --out.")
    for name in (ours & _FIGURES) - files.keys():
        (out / name).unlink(missing_ok=True)
    # summary.json lists the report's files. Writing it first keeps that list complete after a crash.
    write_atomically(out / "summary.json", summary.model_dump_json(indent=1) + "\n")
    for name, content in files.items():
        write_atomically(out / name, content)


def _written_earlier(out: Path) -> set[str]:
    """Return the files that an earlier report wrote in this folder, according to its summary.json."""
    try:
        earlier = json.loads((out / "summary.json").read_bytes())
    except (OSError, ValueError, RecursionError):
        return set()
    if not (isinstance(earlier, dict) and {"format", "verdicts", "comparisons"} <= earlier.keys()):
        return set()
    # The first release's summary has no list of files, and its report wrote all of them.
    return {name for name in _ALL if name == "summary.json" or name in earlier.get("files", _ALL)}
