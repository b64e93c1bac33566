"""The rules that find waste in one transcript. They only read its text, so they work on imported logs too.

To add a rule, name its kind in `WasteKind`, write a function that yields its cases, and call that from
`find_waste`. Its wording goes in report/waste.py.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ..record import Call, Episode, Round
from .error_text import error_in, shows_a_failure, without_particulars
from .ledger import Charge, Cost

WasteKind = Literal[
    "failed",
    "retry",
    "lost-variable",
    "set-up-again",
    "control-call",
    "sleep",
    "large-output",
    "repeated-output",
]

LARGE_OUTPUT_TOKENS = 2000
MIN_REPEATED_CHARS = 200
SHORTEST_LINE = 12
"""Shorter lines, such as a bracket or a heading, repeat by nature and are ignored."""
RETRY_SIMILARITY = 0.85
"""Code is a retry if it shares this much of its words with code that has just failed."""
RETRY_WITHIN = 3

_CODE_ARGUMENTS = ("command", "cmd", "code", "chars", "input", "function", "content")
# A failure without an error message has a code in angle brackets as its subject.
_UNFINISHED = {"timeout": "<timeout>", "crashed": "<crashed>", "interrupted": "<interrupted>"}
_UNDEFINED = re.compile(r"(?:NameError: name '|ReferenceError: )(\w+)'? is not defined")
_SLEEP_WORDS = ("sleep", "_timeout", "Timeout", " wait ")
_SLEEP = re.compile(
    r"(?:wait_for_timeout|waitForTimeout)\((?:timeout=)?\s*(?P<ms>[\d._e]*)"
    r"|new Promise\(\s*\(?\w+\)?\s*=>\s*setTimeout\(\w+,\s*(?P<js_ms>[\d._e]*)"
    r"|(?:time|asyncio)\.sleep\(\s*(?P<s>[\d._]*)"
    r"|(?:^|[;&|]|\bdo\b) *sleep +(?P<shell_s>[\d.]+)"
    r"|-browser\S* wait +(?P<command_ms>\d+) *(?:$|[;&|2])",
    re.M,
)
_DEFINITION = re.compile(
    r"^(?:(?:import|from) [\w{*].*|(?:const|let) .*\brequire\(.*"
    r"|(?:async )?(?:def|function) \w+.*(?:\n(?:[ \t].*|}.*))*"
    r"|(?:const|let) \w+ = (?:async )?\(?[\w, ]*\)? =>.*(?:\n(?:[ \t].*|}.*))*)",
    re.M,
)
_OPENING = re.compile(r"\.(?:goto|open_or_reuse_tab|openOrReuseTab)\(\s*(['\"])[^'\"\n]+\1[^)\n]*\)")
_MAY_NAVIGATE = re.compile(r"\.(?:click|press|go\w+|open\w+|reload)\(")
_REF = re.compile(r"\[(?:ref=)?[ef\d]+\]|uid=\w+")
_WORD = re.compile(r"\w+")


class WasteCase(NamedTuple):
    """One case of waste."""

    kind: WasteKind
    subject: str
    """Groups the cases within a kind. For a failure, it is the normalised error."""
    call: int | None
    cost: Cost = Cost()
    seconds: float | None = None
    detail: str = ""
    """What is particular to this case, such as the name of the lost variable."""
    share: float | None = None
    """The share of the call's output that was wasted, if not all of it was."""


class _Step(NamedTuple):
    """A tool call with its rounds, or a round whose tool call was not seen."""

    at: int | None
    call: Call
    code: str
    rounds: Sequence[Round]
    charge: Charge

    def mark(self, kind: WasteKind, subject: str = "", detail: str = "") -> WasteCase:
        """Return a case in which the whole call was wasted, with the extra request that it caused."""
        return WasteCase(kind, subject, self.at, self.charge.request, self.call.duration_s, detail)


def main_argument(call: Call) -> str:
    """Return the name of the argument with a call's code: a usual name, or else the longest string."""
    texts = {name: value for name, value in call.arguments.items() if isinstance(value, str)}
    return max(texts, key=lambda name: (name in _CODE_ARGUMENTS, len(texts[name])), default="")


def code_of(call: Call) -> str:
    return str(call.arguments.get(main_argument(call), ""))


def find_waste(episode: Episode, charges: Sequence[Charge]) -> list[WasteCase]:
    steps = _steps(episode, charges)
    marks = list(_wasted_calls(steps, bool(episode.journal)))
    retries = {mark.call for mark in marks if mark.kind == "retry"}
    return [*marks, *_set_up_again(steps, retries), *_sleeps(steps), *_outputs(steps)]


def _steps(episode: Episode, charges: Sequence[Charge]) -> list[_Step]:
    rounds = defaultdict(list)
    for each in episode.journal:
        rounds[each.call].append(each)
    steps = [
        _Step(at, call, "\n".join(each.code for each in rounds[at]) or code_of(call), rounds[at], charge)
        for at, (call, charge) in enumerate(zip(episode.calls, charges, strict=True))
    ]
    unseen = Charge(Cost(), Cost(), Cost(), 0)
    for each in rounds[None]:
        steps.append(_Step(None, Call(tool="", duration_s=each.exec_s), each.code, [each], unseen))
    return steps


def _wasted_calls(steps: Sequence[_Step], has_journal: bool) -> Iterator[WasteCase]:
    failures: list[tuple[int, _Step]] = []
    for number, step in enumerate(steps):
        if _only_controls(step, has_journal):
            yield step.mark("control-call")
            continue
        failures = [(when, failed) for when, failed in failures if number - when <= RETRY_WITHIN]
        if any(_is_alike(failed, step) for _, failed in failures):
            yield step.mark("retry")
            failures = []
        if error := _error(steps, number):
            failures.append((number, step))
            undefined = _UNDEFINED.search(error)
            if undefined and _was_bound(undefined[1], steps[:number]):
                yield step.mark("lost-variable", detail=undefined[1])
            else:
                yield step.mark("failed", without_particulars(error))


def _only_controls(step: _Step, has_journal: bool) -> bool:
    """Return whether a step only started, polled or left a REPL.

    With tmux, that is a tmux command without a round.
    """
    return not step.rounds and (step.call.control or (has_journal and "tmux " in step.code))


def _error(steps: Sequence[_Step], number: int) -> str:
    """Return a step's error, or "" if it did not fail.

    An exit status with no message, as from grep, is no failure.
    """
    step = steps[number]
    if step.call.malformed:
        return "<malformed>"
    if not step.rounds:
        output = step.call.output
        is_failure = (
            step.call.is_error or shows_a_failure(output) or "\nTraceback (most recent" in f"\n{output}"
        )
        return error_in(output) if is_failure else ""
    status = next((each.status for each in step.rounds if each.status != "ok"), None)
    if status != "error":
        return _UNFINISHED.get(status or "", "")
    outputs = [step.call.output]
    for later in steps[number + 1 : number + 1 + RETRY_WITHIN]:  # A poll may bring the error.
        if not _only_controls(later, has_journal=True):
            break
        outputs.append(later.call.output)
    return error_in("\n".join(outputs)) or "<error>"


def _is_alike(failed: _Step, step: _Step) -> bool:
    before, now = (Counter(_WORD.findall(each.code)) for each in (failed, step))
    in_common = 2 * (before & now).total() / max(1, before.total() + now.total())
    return failed.call.tool == step.call.tool and in_common >= RETRY_SIMILARITY


def _was_bound(name: str, earlier: Sequence[_Step]) -> bool:
    binding = re.compile(
        rf"(?:^|;) *(?:\w+, *)*{name}(?:, *\w+)* *=(?!=)"
        rf"|\b(?:def|class|function|const|let|var|as|import(?: [\w, ]*,)?) *\b{name}\b",
        re.M,
    )
    return any(name in step.code and binding.search(step.code) for step in earlier)


def _set_up_again(steps: Sequence[_Step], retries: set[int | None]) -> Iterator[WasteCase]:
    """Find imports and definitions that were sent before, and code that reopens the open page."""
    defined: set[str] = set()
    open_page = ""
    for step in steps:
        definitions = _DEFINITION.findall(step.code)
        again = [each for each in definitions if each in defined]
        defined.update(definitions)
        if open_page and open_page in step.code.lstrip().partition("\n")[0]:
            again.append(open_page)
        if moves := list(_MAY_NAVIGATE.finditer(step.code)):
            last = _OPENING.match(step.code, moves[-1].start())
            open_page = last[0] if last else ""
        if again and step.at not in retries:
            cost = step.charge.written.times(min(1, sum(map(len, again)) / len(step.code)))
            yield WasteCase("set-up-again", "", step.at, cost, detail=again[0].partition("\n")[0][:80])


def _sleeps(steps: Sequence[_Step]) -> Iterator[WasteCase]:
    """Find fixed delays. Each counts once, even in a loop, and for no longer than its call took."""
    for step in steps:
        code = code_of(step.call) or step.code
        if not any(word in code for word in _SLEEP_WORDS):  # This is much quicker than the pattern.
            continue
        if found := list(_SLEEP.finditer(code)):
            seconds = sum(_seconds(each) for each in found)
            took = max(step.call.duration_s or 0, sum(each.exec_s or 0 for each in step.rounds))
            yield WasteCase("sleep", "", step.at, seconds=min(seconds, took or seconds))


def _seconds(sleep: re.Match[str]) -> float:
    unit = sleep.lastgroup or ""
    try:
        return min(float(sleep[unit]) / (1000 if unit.endswith("ms") else 1), 24 * 3600)
    except ValueError:  # It is a variable.
        return 0


def _outputs(steps: Sequence[_Step]) -> Iterator[WasteCase]:
    """Find outputs that are very large, or that repeat what an earlier output showed."""
    seen: set[str] = set()
    for step in steps:
        output, charge = step.call.output, step.charge
        if charge.printed_tokens >= LARGE_OUTPUT_TOKENS:
            is_snapshot = "snapshot" in f"{step.call.tool} {step.code}"
            yield WasteCase("large-output", "snapshot" if is_snapshot else "", step.at, charge.printed)
        # A page's refs may be numbered anew in each snapshot.
        lines = Counter(map(str.strip, _REF.sub("", output).split("\n")))
        repeated = sum(len(line) * lines[line] for line in seen.intersection(lines))
        seen.update(line for line in lines if len(line) >= SHORTEST_LINE)
        if repeated >= MIN_REPEATED_CHARS:
            share = repeated / sum(len(line) * times for line, times in lines.items())
            cost = charge.printed.times(share)
            yield WasteCase("repeated-output", "", step.at, cost, share=share)
