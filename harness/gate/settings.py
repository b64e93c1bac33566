"""The settings of the gate's rule, and the error rates that it accepts."""

from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

from bimode.base.errors import UsageError

from ..metrics import LABELS, RATES

METRIC_ALPHA = 0.025
"""The one-sided probability of a false alarm in the test of the typical pair."""
SUCCESS_ALPHA, TASK_ALPHA, TOTAL_ALPHA = 0.02, 0.005, 0.005
"""The same for the tests of success, of a single task and of the total."""
PASS_ALPHA = 0.05
"""The probability of passing a rise that is as large as the margin."""
MIN_PAIRS_TO_PASS = 6
"""With fewer pairs, not even a change in every one of them is significant at 2.5%."""

GateOutcome = Literal["pass", "regression", "cannot tell"]


class Rule(BaseModel):
    metric: str | None = None
    """None means tokens if the provider counted them, and otherwise the primary metric."""
    threshold: float = 0.10
    margin: float = 0.25
    min_success: float | None = None

    @classmethod
    def of(cls, **flags: str | float | None) -> Self:
        """Build the rule from a command's flags, each of which is None if it was not given."""
        rule = cls.model_validate({name: value for name, value in flags.items() if value is not None})
        if rule.metric is not None and (rule.metric not in LABELS or rule.metric in RATES):
            choices = ", ".join(name for name in LABELS if name not in RATES)
            raise UsageError(
                f"Cannot gate {rule.metric!r}. Success is always guarded. Choose from: {choices}."
            )

        if flags.get("margin") is None:
            rule.margin = max(rule.margin, rule.threshold)
        if rule.margin < rule.threshold or not rule.margin:
            raise UsageError(
                f"--margin ({rule.margin:g}) must be above 0 and at least --threshold ({rule.threshold:g}), "
                "or a change between the two could neither pass nor fail."
            )
        return rule


class Look(NamedTuple):
    """One occasion on which the rule is applied.

    A staged gate has several, and a run of fixed size has one.
    """

    share: float = 1.0
    """The fraction of each error rate that this look may use. Stages and arms divide the rates among them."""
    to_come: int = 0
    """The number of pairs that may still be played."""
    unplayed_tasks: bool = False
    cut_short: bool = False
    """True if the run stopped in the middle of a stage. It can then fail, but it cannot pass."""
