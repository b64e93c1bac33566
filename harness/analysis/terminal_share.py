"""Split the gap between two arms into what the terminal adds, and the rest."""

from pydantic import BaseModel, Field

from .comparison import MIXED_TOKENS, reason_to_withhold
from .pairs import ArmEpisodes, is_estimated, pair_weights

# For each metric, the column that holds the part of it that control calls took.
_CONTROL_COLUMNS = {
    "tool_calls": "control_count",
    "tokens": "control_tokens",
    "request_bytes": "control_bytes",
    "tool_s": "control_overhead_s",
}


class TerminalShare(BaseModel):
    """The gap in one metric, as three parts that add up to it. Each is a mean over episodes."""

    arm: str
    baseline: str
    model: str | None = Field(default=None, exclude_if=lambda model: model is None)
    metric: str
    estimated: bool
    control_calls: float
    """The part from calls that only started, polled or left a REPL."""
    timers: float
    """The part from timers that ran on after the code had finished."""
    rest: float

    @property
    def gap(self) -> float:
        return self.control_calls + self.timers + self.rest


def find_terminal_shares(
    names: tuple[str, str], arm: ArmEpisodes, baseline: ArmEpisodes, model: str | None = None
) -> list[TerminalShare]:
    """Split the gaps in tool calls, tokens, request size and tool time.

    Returns nothing if the terminal explains no part of any of them. A metric is left out if one of its parts
    is unknown for some episode.
    """
    shares = []
    for metric, control_column in _CONTROL_COLUMNS.items():
        if reason_to_withhold(metric, arm, baseline) == MIXED_TOKENS:
            continue
        columns = [metric, control_column]
        if metric == "tool_s":  # Timers cost only time.
            columns.append("wait_s")
        gaps = _gaps(arm, baseline, metric, columns)
        if not gaps:
            continue
        control_calls, timers = gaps[control_column], gaps.get("wait_s", 0.0)
        shares.append(
            TerminalShare(
                arm=names[0],
                baseline=names[1],
                model=model,
                metric=metric,
                estimated=metric == "tokens" and is_estimated(arm.episodes),
                control_calls=_rounded(control_calls),
                timers=_rounded(timers),
                rest=_rounded(gaps[metric] - control_calls - timers),
            )
        )
    return shares if any(share.control_calls or share.timers for share in shares) else []


def _gaps(arm: ArmEpisodes, baseline: ArmEpisodes, metric: str, columns: list[str]) -> dict[str, float]:
    """Return the gap in each column's mean, over the pairs that `metric` is compared on."""
    means = []
    for side, weights in zip((arm, baseline), pair_weights(arm, baseline, metric), strict=True):
        values = side.episodes.loc[weights.index, columns]
        if values.empty or values.isna().any(axis=None):
            return {}
        means.append(values.mul(weights, axis=0).sum())
    return {column: float(means[0][column] - means[1][column]) for column in columns}


def _rounded(value: float) -> float:
    return round(value, 3) + 0.0  # Adding zero turns -0.0 into 0.0.
