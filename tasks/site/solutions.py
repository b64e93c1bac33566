"""Read a folder of scripted solutions, and put what the prompt states in front of each step."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import jinja2

_template = cache(jinja2.Template)
STEP_MARK = re.compile(r"^(?:#|//) %%.*\n?", re.MULTILINE)


def load_solutions(folder: Path, given: Mapping[str, object]) -> dict[str, list[str]]:
    """Steps by kind, which is the file's stem. What stands above a file's first mark is its heading.

    Python and JavaScript steps get a mapping named `given`. Shell steps get one variable a value, named
    by its path: `$start_url`, `$passenger_email`. The steps of an MCP server are Jinja templates.
    """
    preambles = {
        ".py": f"given = {dict(given)!r}\n",
        ".js": f"const given = {json.dumps(given)};\n",
        ".sh": "".join(_assignments(given)),
        ".calls": "",
    }
    solutions = {}
    for path in sorted(folder.glob("*")):
        if path.suffix in preambles:
            text = path.read_text(encoding="utf-8")
            parts = STEP_MARK.split(_template(text).render(given) if path.suffix == ".calls" else text)
            steps = [part.strip() for part in parts[1:] or parts]
            solutions[path.stem] = [f"{preambles[path.suffix]}{step}\n" for step in steps if step]
    return solutions


def _assignments(values: Mapping[str, object], prefix: str = "") -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _assignments(value, f"{prefix}{name}_")
        else:
            yield f"{prefix}{name}={shlex.quote(value if isinstance(value, str) else json.dumps(value))}\n"
