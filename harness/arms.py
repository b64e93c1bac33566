"""An arm: a mode with its settings, bundled or defined in the experiment."""

import hashlib
from dataclasses import dataclass, field, replace

from bimode.modes.mode import CodeMode, Mode
from bimode.modes.registry import MODES

from .config import Experiment, Player
from .errors import UsageError


@dataclass(frozen=True)
class Arm:
    name: str
    mode: Mode
    player_changes: dict[str, str] = field(default_factory=dict)

    @property
    def confounded(self) -> bool:
        """Whether it differs from other arms in more than the way that code is submitted."""
        return bool(self.player_changes)

    def played_by(self, player: Player) -> Player:
        return player.model_copy(update=self.player_changes)

    def brief_hash(self) -> str:
        return hashlib.sha256(self.mode.brief("").encode()).hexdigest()[:16]


def find_arm(name: str, experiment: Experiment) -> Arm:
    if own := experiment.own_arms.get(name):
        others = {key: value for key, value in experiment.own_arms.items() if key != name}
        parent = find_arm(own.parent, experiment.model_copy(update={"own_arms": others}))
        mode = parent.mode
        if own.instructions is not None and isinstance(mode, CodeMode):
            mode = replace(mode, instructions=own.instructions)
        changes = own.model_dump(include={"agent", "model", "base_url", "command"}, exclude_none=True)
        return Arm(name, mode, parent.player_changes | changes)
    if name not in MODES:
        raise UsageError(
            f"There is no arm {name!r}. Choose from {', '.join([*MODES, *experiment.own_arms])}."
        )
    return Arm(name, MODES[name])
