"""The rule's settings, and the risks that it takes."""

from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

from ..analysis.metrics import LABELS, RATES
from ..errors import UsageError

METRIC_ALPHA = 0.025
"""The one-sided risk of a false alarm on the typical pair."""
SUCCESS_ALPHA, TASK_ALPHA, TOTAL_ALPHA = 0.02, 0.005, 0.005
"""Those of the other three tests."""
PASS_ALPHA = 0.05
"""The risk of passing a rise as large as the margin."""
FEWEST_PAIRS = 6
"""To pass. With fewer, not even a change in every pair is beyond chance at 2.5%."""

Outcome = Literal["pass", "regression", "cannot tell"]


class Rule(BaseModel):
    metric: str | None = None
    """None is tokens where they are the provider's, and otherwise the primary metric."""
    threshold: float = 0.10
    margin: float = 0.25
    min_success: float | None = None

    @classmethod
    def of(cls, **flags: str | float | None) -> Self:
        """From a command's flags, with None for those that were not given."""
        rule = cls.model_validate({name: value for name, value in flags.items() if value is not None})
        if rule.metric is not None and (rule.metric not in LABELS or rule.metric in RATES):
            choices = ", ".join(name for name in LABELS if name not in RATES)
            raise UsageError(
                f"Cannot gate {rule.metric!r}. Success is always guarded. Choose from: {choices}."
            )
        for name, share in rule.model_dump(exclude={"metric"}, exclude_none=True).items():
            if not 0 <= share <= 1:
                flag = name.replace("_", "-")
                raise UsageError(f"--{flag} is a share from 0 to 1, not {share:g}. For 10%, give 0.10.")
        if flags.get("margin") is None:
            rule.margin = max(rule.margin, rule.threshold)
        if rule.margin < rule.threshold or not rule.margin:
            raise UsageError(
                f"--margin ({rule.margin:g}) must be above 0 and at least --threshold ({rule.threshold:g}), "
                "or a change between the two could neither pass nor fail."
            )
        return rule


class Look(NamedTuple):
    """One reading of the data. The default is the only look at a run whose size was fixed."""

    share: float = 1.0
    """Of each risk. Stages and arms divide the risks among them."""
    to_come: int = 0
    """Pairs that may still be played."""
    unplayed_tasks: bool = False
    cut_short: bool = False
    """The run was stopped inside a stage, so it may fail and cannot pass."""
