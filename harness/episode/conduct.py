"""Notice an agent that did not do the task as its arm asks: refused code, or a short cut."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bimode import tasks
from bimode.tasks.suites import is_folder
from bimode.tasks.text import decode

from ..experiment import Experiment
from ..record import DIRECT_STATE, READ_SOLUTIONS, REFUSED, Call, CheckResult
from .running import RunningEpisode

_PACKAGE = Path(tasks.__file__).parent
_REFUSAL = re.compile(r"^bimode-browser: Refused: ", re.M)
_STORED_EPISODE = re.compile(r'"data_hash": "')
_PLACE = re.compile(r"^(?:\S+[:-]\d+[:-]|\S+\.\w+:|\s*\d+[:\t])")
"""What grep or `cat -n` puts before a line."""
_TELLING_CHARS, _TELLING_LINES = 30, 3


def report_conduct(episode: RunningEpisode, experiment: Experiment) -> None:
    """This notices a look at the answers. It does not stop an agent that hides one."""
    if any(_REFUSAL.search(call.output) for call in episode.calls):
        episode.report(flags=[REFUSED])
    sent = [_arguments(call) for call in episode.calls] + [each.code for each in episode.clock.rounds()]
    if (pattern := episode.instance.state_pattern) and any(re.search(pattern, text) for text in sent):
        episode.report(flags=[DIRECT_STATE])
    if found := next(_looks(episode, sent, experiment), None):
        check = CheckResult(
            name="own-work", passed=False, detail=f"The agent read what gives the answer: {found}"
        )
        episode.report(flags=[READ_SOLUTIONS], checks=[check])


def _looks(episode: RunningEpisode, sent: list[str], experiment: Experiment) -> Iterator[str]:
    suite = Path(experiment.suite)
    own = [suite.resolve()] if suite.is_file() or is_folder(experiment.suite) else []
    places = [_PACKAGE, Path(tasks.__file__).resolve().parent, experiment.out.resolve() / "episodes", *own]
    named = re.compile(
        "|".join([r"bimode[./]tasks|from bimode import tasks", *(re.escape(str(p)) for p in places)])
    )
    yield from (found[0] for text in sent if (found := named.search(text)))
    # A traceback or an echo shows the agent's own lines again, and a script's are the solution's.
    known = "\n".join([episode.brief, *sent])
    private = _bundled_lines().union(*map(_lines, filter(Path.is_file, own)))
    for number, call in enumerate(episode.calls, 1):
        shown = {_PLACE.sub("", line).strip() for line in call.output.splitlines()} & private
        if _STORED_EPISODE.search(call.output) or sum(line not in known for line in shown) >= _TELLING_LINES:
            yield f"the output of call {number}"


def _arguments(call: Call) -> str:
    return "\n".join(each if isinstance(each, str) else json.dumps(each) for each in call.arguments.values())


def _lines(path: Path) -> frozenset[str]:
    lines = map(str.strip, decode(path.read_bytes(), "replace").splitlines())
    return frozenset(line for line in lines if len(line) >= _TELLING_CHARS and "import " not in line)


@cache
def _bundled_lines() -> frozenset[str]:
    """The tasks' data, checks and solutions. Their pages' own scripts and templates are no secret."""
    return frozenset().union(*map(_lines, [*_PACKAGE.glob("*/*/*.py"), *_PACKAGE.glob("**/solutions/*.*")]))
