"""What a gate concludes: the contents of gate.json."""

from pydantic import BaseModel, Field, computed_field

from ..analysis.causes import Cause
from ..analysis.effects import Effect
from ..report.waste import DescribedWaste
from .settings import GateOutcome, Rule


class TaskChange(BaseModel):
    task: str
    change: float | None
    """The relative change in the task's total."""
    pairs: int


class CostlyEpisode(BaseModel):
    """An episode of the new arm, with its value of the metric and the base's value on the same pair."""

    episode: str
    new: float
    base: float


class NewCall(BaseModel):
    """A kind of call that the new arm makes more often than the base."""

    does: str
    new: float
    """How many such calls an episode of the new arm makes. `base` is the same for the base."""
    base: float
    example: str


class GateVerdict(Effect):
    """The rule's result for one arm and one metric.

    Its interval is made of the one-sided bounds that were tested.
    """

    arm: str
    metric: str
    outcome: GateOutcome = "cannot tell"
    sentence: str = ""
    """The reasons for the outcome, and the size of change that this many episodes can detect."""
    success_sentence: str = ""
    broken: bool = False
    """True if something is wrong with the run that more episodes would not fix."""
    suspect: bool = False
    """True if the data suggest a regression, but do not yet prove one."""
    episodes: int = 0
    catches: float | None = None
    """The rise that this many pairs would detect four times in five."""
    base_success: float | None = None
    new_success: float | None = None
    missed_drop: float | None = None
    """The largest drop in the success rate that the data do not rule out."""
    lost_tasks: list[str] = Field(default_factory=list)
    tasks: list[TaskChange] = Field(default_factory=list)
    """The tasks that changed most."""
    behind_total: list[CostlyEpisode] = Field(default_factory=list)
    """The episodes that put the total over the margin."""
    cause: str = ""
    """The largest of `causes`, as a sentence."""
    causes: list[Cause] = Field(default_factory=list)
    new_calls: list[NewCall] = Field(default_factory=list)
    waste: list[DescribedWaste] = Field(default_factory=list)
    """The kinds of waste that have grown in the new arm."""
    read_first: list[str] = Field(default_factory=list)
    """A link to the worst pair in the report. With two runs there are two links, and the base's is first."""

    @property
    def is_final(self) -> bool:
        return self.broken or self.outcome != "cannot tell"


class ReplayCheck(BaseModel):
    """An exact comparison of two replays."""

    arm: str
    metric: str
    outcome: GateOutcome
    change: float | None = None
    detail: str = ""


class Gate(BaseModel):
    rule: Rule
    verdicts: list[GateVerdict] = []
    checks: list[ReplayCheck] = []
    faults: list[str] = []
    """Reasons why the run as a whole cannot pass."""
    notes: list[str] = []
    changed: list[str] = []
    """What else differs between the runs."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outcome(self) -> GateOutcome:
        outcomes = {verdict.outcome for verdict in self.verdicts} | {check.outcome for check in self.checks}
        if "regression" in outcomes:
            return "regression"
        return "pass" if outcomes == {"pass"} and not self.faults else "cannot tell"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def only_lacks_pairs(self) -> bool:
        """True if only a lack of pairs prevents an answer, so that --allow-inconclusive applies."""
        return (
            self.outcome == "cannot tell"
            and not self.faults
            and all(check.outcome == "pass" for check in self.checks)
            and not any(verdict.broken or verdict.suspect for verdict in self.verdicts)
        )
