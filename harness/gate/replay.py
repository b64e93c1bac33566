"""Compare two replays. A replay is deterministic, so any difference is real and needs no interval."""

from collections.abc import Iterator

import pandas as pd

from ..analysis.effects import measure
from ..analysis.pairs import ArmEpisodes, is_estimated, pair_up
from ..analysis.preference import TOLERANCE
from ..terminal import join_first, plural
from .matching import Match
from .result import ReplayCheck
from .settings import GateOutcome

NOTE = (
    "Between replays the decisions are the recorded model's, so only what a replay measures anew is gated: "
    "success, the size of tool output in estimated tokens and, with --time, executing time."
)


def check_replays(match: Match, threshold: float) -> Iterator[ReplayCheck]:
    before, after = _successes(match.base), _successes(match.new)
    if lacking := before.keys() - after.keys():
        detail = f"NEW lacks {plural(len(lacking), 'recording')}"
        yield ReplayCheck(arm=match.name, metric="episodes", outcome="cannot tell", detail=detail)
    if shared := [key for key in before if key in after]:
        broken = [f"{key[0]} seed {key[1]}" for key in shared if before[key] > after[key]]
        yield ReplayCheck(
            arm=match.name,
            metric="success",
            outcome="regression" if broken else "pass",
            change=sum(after[key] - before[key] for key in shared) / len(shared),
            detail=f"now fails: {join_first(broken, limit=5)}" if broken else "exact",
        )
    base, new = ArmEpisodes(match.base), ArmEpisodes(match.new)
    if base.errors:
        detail = f"BASE has {plural(base.errors, 'error')}; resume it"
        yield ReplayCheck(arm=match.name, metric="episodes", outcome="cannot tell", detail=detail)
    estimated = is_estimated(base.episodes) and is_estimated(new.episodes)
    for metric in ("tool_output_tokens", "tokens") if estimated else ("tool_output_tokens",):
        if samples := pair_up(new, base, metric):
            found = measure(metric, samples)
            grew = (found.arm_mean or 0) > (1 + threshold + TOLERANCE) * (found.baseline_mean or 0)
            outcome: GateOutcome = "regression" if grew else "pass"
            yield ReplayCheck(
                arm=match.name, metric=metric, outcome=outcome, change=found.change, detail="estimated; exact"
            )


def _successes(episodes: pd.DataFrame) -> dict[tuple[str, str, str], float]:
    """Return each recording's success.

    An error counts as a failure here, because the runtime is what is tested.
    """
    success = episodes["success"].mask(episodes["status"] == "error", 0.0).dropna()
    known = episodes.loc[success.index]
    keys = zip(known["task"], map(str, known["seed"]), map(str, known["repeat"]), strict=True)
    results: dict[tuple[str, str, str], float] = {}
    for key, value in zip(keys, success, strict=True):
        results[key] = min(value, results.get(key, 1.0))
    return results
