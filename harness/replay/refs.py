"""Carry a recording's refs over to a replay.

Refs are numbered in the order in which snapshots first meet elements. If the model's snapshot caught a page
while it was loading and the replay's does not, the same controls get other numbers from then on.
"""

import re
from difflib import SequenceMatcher
from typing import Any

_REF = r"(?:f\d+)?e\d+"
_SHOWN = re.compile(rf'(\w+(?: "(?:[^"\\\n]|\\.)*")?) \[({_REF})\](?:[^\n\[]*?: ([^\n\[]*)$)?', re.MULTILINE)
_USED = re.compile(rf"""(?:(?<=['"])|(?<=aria-ref=)|(?<=--ref )){_REF}\b""")


def _controls(output: str) -> list[tuple[str, str]]:
    """Each ref with what tells its element apart: the role and the name, or else the text."""
    shown = "\n".join(line for line in output.split("\n") if not line.startswith("-"))  # Not what has gone.
    found = _SHOWN.findall(shown)
    return [(label if '"' in label else f"{label} {text}", ref) for label, ref, text in found]


class Refs:
    def __init__(self) -> None:
        self._now: dict[str, str] = {}
        self._latest: dict[str, str] = {}

    def learn(self, recorded: str, replayed: str) -> None:
        before, now = _controls(recorded), _controls(replayed)
        self._latest.update(now)
        # A view of changes may show the model a control that the replay was shown earlier.
        self._now |= {ref: self._latest[label] for label, ref in before if label in self._latest}
        old, new = ([label for label, _ in controls] for controls in (before, now))
        for start, other, length in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
            self._now |= {before[start + step][1]: now[other + step][1] for step in range(length)}

    def carry_over(self, arguments: dict[str, Any]) -> dict[str, Any]:
        def renumbered(text: str) -> str:
            return _USED.sub(lambda ref: self._now.get(ref[0], ref[0]), text)

        return {
            name: renumbered(value) if isinstance(value, str) else value for name, value in arguments.items()
        }
