"""Translate the element refs in a recording to those of its replay.

Refs are numbered in the order in which snapshots first see elements. The same control can get another number
if the recorded snapshot caught the page while it loaded, or came from another version of the runtime.
"""

import re
from difflib import SequenceMatcher
from typing import Any

_REF = r"(?:f\d+)?e\d+"
# Playwright's own snapshots write `[ref=e1]`, after states such as `[checked]`.
_SHOWN = re.compile(
    rf'(\w+(?: "(?:[^"\\\n]|\\.)*")?) (?:\[|(?:\[[\w=]+\] )*\[ref=)({_REF})\](?:[^\n\[]*?: ([^\n\[]*)$)?',
    re.MULTILINE,
)
_IN_A_RUN = re.compile(rf"^[+ ]*(?=\[{_REF}\])", re.MULTILINE)
_ICON = re.compile(rf' "(?:[^"\\\n]|\\.)*" \[{_REF}\]')
_ICONS = re.compile(rf"buttons(?: \[[a-z-]+\])?(?:{_ICON.pattern})+")
_USED = re.compile(rf"""(['"]|aria-ref=|--ref |bimode-browser [a-z]+ (?:--[a-z-]+ )*[@\[]?)({_REF})\b""")


def _each_as_a_button(icons: re.Match[str]) -> str:
    return " ".join(f"button{icon}" for icon in _ICON.findall(icons[0]))


def _controls(output: str) -> list[tuple[str, str]]:
    """Return a label and a ref for each control in an output. The label is its role with its name or text."""
    shown = "\n".join(line for line in output.split("\n") if not line.startswith("-"))  # Not what has gone.
    shown = _ICONS.sub(_each_as_a_button, _IN_A_RUN.sub("clickable ", shown))
    found = _SHOWN.findall(shown)
    return [(label if '"' in label else f"{label} {text}", ref) for label, ref, text in found]


def _may_be_same_control(recorded: str, replayed: str) -> bool:
    """Compare two labels loosely.

    Older snapshots had fewer roles, and left out a name that a child repeated.
    """
    (role, _, words), (new_role, _, new_words) = recorded.partition(" "), replayed.partition(" ")
    return words == new_words or (role == new_role and not words)


class Refs:
    def __init__(self) -> None:
        self._current_ref: dict[str, str] = {}
        self._ref_by_label: dict[str, str] = {}

    def learn(self, recorded: str, replayed: str) -> None:
        """Match the controls in a recorded output with those in the same call's replayed output."""
        before, now = _controls(recorded), _controls(replayed)
        self._ref_by_label.update(now)
        # A view of changes may show the model a control that the replay was shown earlier.
        self._current_ref |= {
            ref: self._ref_by_label[label] for label, ref in before if label in self._ref_by_label
        }
        old, new = ([label for label, _ in controls] for controls in (before, now))
        for _, start, end, other, other_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if end - start == other_end - other:
                pairs = zip(before[start:end], now[other:other_end], strict=True)
                self._current_ref |= {
                    was[1]: found[1] for was, found in pairs if _may_be_same_control(was[0], found[0])
                }

    def carry_over(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: self.renumbered(value) for name, value in arguments.items()}

    def renumbered(self, value: Any) -> Any:
        """Replace recorded refs with current ones, whether they are inside code or are a whole argument."""
        if isinstance(value, dict):
            return self.carry_over(value)
        if isinstance(value, list):
            return list(map(self.renumbered, value))
        if not isinstance(value, str):
            return value
        return self._current_ref.get(value) or _USED.sub(
            lambda used: used[1] + self._current_ref.get(used[2], used[2]), value
        )
