"""An arm: a mode with its settings, bundled or defined in the experiment."""

import hashlib
from dataclasses import dataclass, field, replace

import jinja2

from bimode.modes.mode import CodeMode, Mode, ShellMode
from bimode.modes.products import PRODUCTS, ProductMissing, ProductMode
from bimode.modes.registry import MODES

from .config import ArmSettings, Experiment, Player
from .errors import UsageError

_PLAYER_SETTINGS = {"agent", "model", "base_url", "command"}
_CODE_SETTINGS = {"waiting", "language", "keep_variables"}


@dataclass(frozen=True)
class Arm:
    name: str
    mode: Mode
    player_changes: dict[str, str] = field(default_factory=dict)

    @property
    def confounded(self) -> bool:
        """Whether it differs from other arms in more than the way that code is submitted."""
        return bool(self.player_changes) or isinstance(self.mode, ProductMode)

    def played_by(self, player: Player) -> Player:
        return player.model_copy(update=self.player_changes)

    def brief_hash(self) -> str:
        return hashlib.sha256(self.mode.brief("").encode()).hexdigest()[:16]


def find_arm(name: str, experiment: Experiment) -> Arm:
    """The arm, once it is known that it can be played: its brief renders, and its product is installed."""
    arm = _derive(name, experiment, ())
    sample = "(the task)"
    try:
        if not all(sample in arm.mode.brief(sample, own_tools) for own_tools in (False, True)):
            raise UsageError(f"The brief of arm {name!r} leaves out the task. Put {{{{ task }}}} in it.")
    except ProductMissing as error:
        raise UsageError(f"Arm {name!r} cannot be played. {error}") from error
    except jinja2.TemplateError as error:
        raise UsageError(f"The brief of arm {name!r} is not a valid template: {error}") from error
    return arm


def _derive(name: str, experiment: Experiment, heirs: tuple[str, ...]) -> Arm:
    bundled: dict[str, Mode] = {**MODES, **PRODUCTS}
    own = experiment.own_arms.get(name)
    if own is None:
        if name not in bundled:
            choices = ", ".join([*bundled, *experiment.own_arms])
            raise UsageError(f"There is no arm {name!r}. Choose from {choices}.")
        return Arm(name, bundled[name])
    if name in bundled:
        raise UsageError(f"{name!r} is a bundled arm, and reports would confuse the two. Rename yours.")
    if name in heirs:
        raise UsageError(f"Arm {name!r} is its own parent: {' -> '.join([*heirs, name])}.")
    if own.product and own.parent is None:
        parent = Arm(name, ProductMode(**own.product.model_dump()))
    elif own.parent is not None and not own.product:
        parent = _derive(own.parent, experiment, (*heirs, name))
    else:
        raise UsageError(f"Arm {name!r} needs either a parent or a product, and not both.")
    changes = own.model_dump(include=_PLAYER_SETTINGS, exclude_none=True)
    return Arm(name, _vary(parent.mode, own, name), parent.player_changes | changes)


def _vary(mode: Mode, own: ArmSettings, name: str) -> Mode:
    changes = own.model_dump(include={"instructions", "brief", *_CODE_SETTINGS}, exclude_none=True)
    if not changes:
        return mode
    if not isinstance(mode, ShellMode):
        raise UsageError(f"The parent of arm {name!r} is a mode whose settings cannot be changed.")
    allowed = {"language", "waiting" if mode.front_end == "repl" else "keep_variables"}
    if idle := sorted(changes.keys() & _CODE_SETTINGS - (allowed if isinstance(mode, CodeMode) else set())):
        raise UsageError(f"Arm {name!r} sets {idle[0]}, which a {mode.front_end} arm does not have.")
    if "brief" in changes:
        changes["own_brief"] = changes.pop("brief").strip()
    if "instructions" in changes:
        changes["instructions"] = changes["instructions"].strip()
    return replace(mode, **changes)
