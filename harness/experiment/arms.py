"""An arm: a mode with its settings, bundled or defined in the experiment."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import jinja2
from pydantic import Field

from bimode.modes.mode import CodeMode, Mode, ShellMode
from bimode.modes.products import PRODUCTS, McpMode, ProductMode
from bimode.modes.registry import MODES
from bimode.modes.tools.tool import Missing

from ..errors import UsageError
from .settings import AgentName, BaseUrl, Settings

BUNDLED: dict[str, Mode] = {**MODES, **PRODUCTS}
_PLAYER_SETTINGS = {"agent", "model", "base_url", "command"}
_CODE_SETTINGS = {"waiting", "language", "keep_variables"}


class ProductSettings(Settings):
    """A browser tool with commands of its own."""

    executable: str
    manual: str
    """The file of its instructions: in its npm package, or else a path."""
    install: str = ""
    env: dict[str, str] = Field(default_factory=dict)


class McpSettings(Settings):
    """An MCP server on stdio."""

    command: str
    args: tuple[str, ...] = ()
    install: str = ""
    env: dict[str, str] = Field(default_factory=dict)


class ArmSettings(Settings):
    """A user's own arm: a parent, a product or an MCP server, and what differs from it."""

    parent: str | None = None
    product: ProductSettings | None = None
    mcp: McpSettings | None = None
    brief: str | None = None
    """A Jinja template for the whole brief."""
    instructions: str | None = None
    waiting: Literal["prompt", "timer"] | None = None
    language: Literal["python", "javascript"] | None = None
    keep_variables: bool | None = None
    agent: AgentName | None = None
    model: str | None = None
    base_url: BaseUrl | None = None
    command: str | None = None


@dataclass(frozen=True)
class Arm:
    name: str
    mode: Mode
    player_changes: dict[str, str]
    brief_hash: str

    @property
    def confounded(self) -> bool:
        """Whether it differs from other arms in more than the way that code is submitted."""
        return bool(self.player_changes) or not self.mode.has_rounds


def brief_hash(mode: Mode) -> str:
    return hashlib.sha256(mode.brief("").encode()).hexdigest()[:16]


def resolve_arm(name: str, own_arms: Mapping[str, ArmSettings]) -> Arm:
    """The arm, once it is known that it can be played: its brief renders, and its product is installed."""
    mode, changes = _derive(name, own_arms, ())
    sample = "(the task)"
    try:
        mode.require()
        if not all(sample in mode.brief(sample, own_tools) for own_tools in (False, True)):
            raise UsageError(f"The brief of arm {name!r} leaves out the task. Put {{{{ task }}}} in it.")
    except Missing as error:
        raise UsageError(f"Arm {name!r} cannot be played. {error}") from error
    except jinja2.TemplateError as error:
        raise UsageError(f"The brief of arm {name!r} is not a valid template: {error}") from error
    return Arm(name, mode, changes, brief_hash(mode))


def _derive(
    name: str, own_arms: Mapping[str, ArmSettings], heirs: tuple[str, ...]
) -> tuple[Mode, dict[str, str]]:
    own = own_arms.get(name)
    if own is None:
        if name not in BUNDLED:
            raise UsageError(f"There is no arm {name!r}. Choose from {', '.join([*BUNDLED, *own_arms])}.")
        return BUNDLED[name], {}
    if name in BUNDLED:
        raise UsageError(f"{name!r} is a bundled arm, and reports would confuse the two. Rename yours.")
    if name in heirs:
        raise UsageError(f"Arm {name!r} is its own parent: {' -> '.join([*heirs, name])}.")
    if sum(each is not None for each in (own.parent, own.product, own.mcp)) != 1:
        raise UsageError(f"Arm {name!r} needs either a parent or a product or an mcp table, and only one.")
    mode: Mode
    changes: dict[str, str] = {}
    if own.mcp:
        mode = McpMode(executable=own.mcp.command, **own.mcp.model_dump(exclude={"command"}))
    elif own.product:
        mode = ProductMode(**own.product.model_dump())
    else:
        mode, changes = _derive(own.parent or "", own_arms, (*heirs, name))
    return _vary(mode, own, name), changes | own.model_dump(include=_PLAYER_SETTINGS, exclude_none=True)


def _vary(mode: Mode, own: ArmSettings, name: str) -> Mode:
    changes = own.model_dump(include={"instructions", "brief", *_CODE_SETTINGS}, exclude_none=True)
    if not changes:
        return mode
    if not isinstance(mode, ShellMode):
        raise UsageError(f"The parent of arm {name!r} is a mode whose settings cannot be changed.")
    allowed = {
        "language",
        "waiting" * (mode.reached_by == "tty"),
        "keep_variables" * (mode.front_end == "heredoc"),
    }
    if idle := sorted(changes.keys() & _CODE_SETTINGS - (allowed if isinstance(mode, CodeMode) else set())):
        raise UsageError(f"Arm {name!r} sets {idle[0]}, which a {mode.front_end} arm does not have.")
    if "brief" in changes:
        changes["own_brief"] = changes.pop("brief").strip()
    if "instructions" in changes:
        changes["instructions"] = changes["instructions"].strip()
    return replace(mode, **changes)
