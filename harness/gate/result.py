"""What a gate concludes: the contents of gate.json."""

from pydantic import BaseModel, Field, computed_field

from ..analysis.causes import Cause
from ..analysis.effects import Effect
from ..analysis.waste import Waste
from .rule import Outcome, Rule


class Moved(BaseModel):
    task: str
    change: float | None
    """Of its total."""
    pairs: int


class Costly(BaseModel):
    """An episode of the new arm, and what the base took in its place."""

    episode: str
    new: float
    base: float


class NewCall(BaseModel):
    """A kind of call that the new arm makes more often than the base."""

    does: str
    new: float
    """Like `base`, how many an episode has."""
    base: float
    example: str


class Ruling(Effect):
    """The rule's answer for one arm and one metric. Its bounds are the one-sided ones that it tested."""

    arm: str
    metric: str
    outcome: Outcome = "cannot tell"
    sentence: str = ""
    """What the outcome rests on, and what this many episodes can see."""
    success_sentence: str = ""
    broken: bool = False
    """Something is wrong with the run, and more episodes would not help."""
    suspect: bool = False
    """The data point to a regression, and do not yet show one."""
    episodes: int = 0
    catches: float | None = None
    base_success: float | None = None
    new_success: float | None = None
    missed_drop: float | None = None
    lost_tasks: list[str] = Field(default_factory=list)
    tasks: list[Moved] = Field(default_factory=list)
    """Those that moved most."""
    behind_total: list[Costly] = Field(default_factory=list)
    """The episodes that put the total over the margin."""
    cause: str = ""
    """The largest of `causes`, as a sentence."""
    causes: list[Cause] = Field(default_factory=list)
    new_calls: list[NewCall] = Field(default_factory=list)
    waste: list[Waste] = Field(default_factory=list)
    """What the new arm has more of."""
    read_first: list[str] = Field(default_factory=list)
    """The address of the pair that rose most, in the report. Of two runs, the base's comes first."""

    @property
    def is_final(self) -> bool:
        return self.broken or self.outcome != "cannot tell"


class Check(BaseModel):
    """An exact comparison of two replays."""

    arm: str
    metric: str
    outcome: Outcome
    change: float | None = None
    detail: str = ""


class Gate(BaseModel):
    rule: Rule
    rulings: list[Ruling] = []
    checks: list[Check] = []
    faults: list[str] = []
    """Why the run as a whole cannot pass."""
    notes: list[str] = []
    changed: list[str] = []
    """What else differs between the runs."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outcome(self) -> Outcome:
        outcomes = {ruling.outcome for ruling in self.rulings} | {check.outcome for check in self.checks}
        if "regression" in outcomes:
            return "regression"
        return "pass" if outcomes == {"pass"} and not self.faults else "cannot tell"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def only_lacks_pairs(self) -> bool:
        """It cannot tell, yet nothing is missing or points to a regression. See --allow-inconclusive."""
        return (
            self.outcome == "cannot tell"
            and not self.faults
            and all(check.outcome == "pass" for check in self.checks)
            and not any(ruling.broken or ruling.suspect for ruling in self.rulings)
        )
