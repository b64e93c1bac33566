"""Find the calls that the new arm makes and the base does not, or makes less often."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bimode.base.errors import UsageError

from ..analysis.pairs import ArmEpisodes, episode_keys, pair_weights
from ..analysis.waste_rules import code_of
from ..record import Episode
from ..storage.folder import RunFolder
from .largest_changes import SHOWN
from .result import NewCall

SMALLEST_RISE = 0.25
"""A kind of call is reported if the new arm makes at least this many more of them per episode."""
EXAMPLE_CHARS = 300
_OPERATION = re.compile(
    r"\b(?:page|browser)\.(?!locator|get_?[bB]y)(\w+)(?=\()|\.(click|fill|press|check|select_?[oO]ption)\("
)
_COMMAND = re.compile(r"(?:^|&& |; )([a-z][\w-]*(?: [a-z][a-z_-]*\b)?)")


def new_calls(
    sides: tuple[ArmEpisodes, ArmEpisodes], folders: tuple[Path, Path], metric: str
) -> list[NewCall]:
    """Return the kinds of call that have become more frequent. `sides` and `folders` have the new arm first.

    A model's code differs every time, so calls are grouped by the browser operations that they use.
    """
    rates: list[dict[str, float]] = [defaultdict(float), defaultdict(float)]
    codes: list[dict[str, Counter[str]]] = [defaultdict(Counter), defaultdict(Counter)]
    for at, weights in enumerate(pair_weights(*sides, metric)):
        keys = episode_keys(sides[at].episodes)
        for row, weight in zip(weights.index, weights.tolist(), strict=True):
            with suppress(UsageError):  # The episode's file has been renamed.
                for does, code in _calls(RunFolder(folders[at]).episode(keys[row])):
                    rates[at][does] += weight
                    codes[at][does][code[:EXAMPLE_CHARS]] += 1
    found = [
        NewCall(
            does=does,
            new=round(rate, 3),
            base=round(rates[1][does], 3),
            example=(codes[0][does] - codes[1][does] or codes[0][does]).most_common(1)[0][0],
        )
        for does, rate in rates[0].items()
        if rate - rates[1][does] >= SMALLEST_RISE
    ]
    return sorted(found, key=lambda call: call.base - call.new)[:SHOWN]


def _calls(episode: Episode) -> Iterator[tuple[str, str]]:
    """Yield the kind and the code of each round, and of each tool call that sent no round."""
    for each in episode.journal:
        yield _what_it_does("a round", each.code, each.language == "command"), each.code.strip()
    with_rounds = {each.call for each in episode.journal}
    for at, call in enumerate(episode.calls):
        if at not in with_rounds:
            is_command = bool(call.arguments.keys() & {"command", "cmd"})
            yield _what_it_does(call.tool, code_of(call), is_command), code_of(call).strip()


def _what_it_does(tool: str, code: str, is_command: bool) -> str:
    names = [first or second for first, second in _OPERATION.findall(code)]
    if is_command and not names:
        names = _COMMAND.findall(code.strip().partition("\n")[0])
    return f"{tool}: {', '.join(sorted(set(names))[:6])}" if names else tool
