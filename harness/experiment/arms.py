"""Resolve an arm's name to a mode with its settings.

The arm is bundled, or defined in the experiment file.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import jinja2
from pydantic import Field

from bimode.base.errors import UsageError
from bimode.modes.mode import CodeMode, Mode, ShellMode
from bimode.modes.products import PRODUCTS, McpMode, ProductMode
from bimode.modes.registry import MODES
from bimode.modes.tools.tool import MissingProgram

from .agents import AgentName
from .settings import BaseUrl, Settings

BUNDLED: dict[str, Mode] = {**MODES, **PRODUCTS}
_PLAYER_SETTINGS = {"agent", "model", "base_url", "command"}
_CODE_SETTINGS = {"waiting", "language", "keep_variables"}


class ProductSettings(Settings):
    """Another maker's browser tool that is driven by shell commands."""

    executable: str
    manual: str
    """The file with the tool's instructions: a name within its npm package, or else a path."""
    install: str = ""
    env: dict[str, str] = Field(default_factory=dict)


class McpSettings(Settings):
    """An MCP server on stdio."""

    command: str
    args: tuple[str, ...] = ()
    install: str = ""
    env: dict[str, str] = Field(default_factory=dict)


class ArmSettings(Settings):
    """An arm that the user defines.

    It starts from a parent arm, a product or an MCP server, and overrides settings.
    """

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
        """True if the arm differs from others in more than how code is submitted."""
        return bool(self.player_changes) or not self.mode.has_rounds


def brief_hash(mode: Mode) -> str:
    return hashlib.sha256(mode.brief("").encode()).hexdigest()[:16]


def resolve_arm(name: str, own_arms: Mapping[str, ArmSettings]) -> Arm:
    """Build the arm, and check that its brief renders and that its product is installed."""
    mode, changes = _derive(name, own_arms, ())
    sample = "(the task)"
    try:
        mode.require()
        if not all(sample in mode.brief(sample, own_tools) for own_tools in (False, True)):
            raise UsageError(f"The brief of arm {name!r} leaves out the task. Put {{{{ task }}}} in it.")
    except MissingProgram as error:
        raise UsageError(f"Arm {name!r} cannot be played. {error}") from error
    except jinja2.TemplateError as error:
        raise UsageError(f"The brief of arm {name!r} is not a valid template: {error}") from error
    return Arm(name, mode, changes, brief_hash(mode))


def _derive(
    name: str, own_arms: Mapping[str, ArmSettings], children: tuple[str, ...]
) -> tuple[Mode, dict[str, str]]:
    """Return the arm's mode and its changes to the player.

    `children` are the arms that led here, to detect a cycle.
    """
    own = own_arms.get(name)
    if own is None:
        if name not in BUNDLED:
            raise UsageError(f"There is no arm {name!r}. Choose from {', '.join([*BUNDLED, *own_arms])}.")
        return BUNDLED[name], {}
    if name in BUNDLED:
        raise UsageError(f"{name!r} is a bundled arm, and reports would confuse the two. Rename yours.")
    if name in children:
        raise UsageError(f"Arm {name!r} is its own parent: {' -> '.join([*children, name])}.")
    if sum(each is not None for each in (own.parent, own.product, own.mcp)) != 1:
        raise UsageError(f"Arm {name!r} needs either a parent or a product or an mcp table, and only one.")
    mode: Mode
    changes: dict[str, str] = {}
    if own.mcp:
        mode = McpMode(executable=own.mcp.command, **own.mcp.model_dump(exclude={"command"}))
    elif own.product:
        mode = ProductMode(**own.product.model_dump())
    else:
        mode, changes = _derive(own.parent or "", own_arms, (*children, name))
    return _apply_overrides(mode, own, name), changes | own.model_dump(
        include=_PLAYER_SETTINGS, exclude_none=True
    )


def _apply_overrides(mode: Mode, own: ArmSettings, name: str) -> Mode:
    changes = own.model_dump(include={"instructions", "brief", *_CODE_SETTINGS}, exclude_none=True)
    if not changes:
        return mode
    if not isinstance(mode, ShellMode):
        raise UsageError(f"The parent of arm {name!r} is a mode whose settings cannot be changed.")
    if unusable := sorted(changes.keys() & (_CODE_SETTINGS - _code_settings_of(mode))):
        raise UsageError(f"Arm {name!r} sets {unusable[0]}, which a {mode.front_end} arm does not have.")
    if "brief" in changes:
        changes["own_brief"] = changes.pop("brief").strip()
    if "instructions" in changes:
        changes["instructions"] = changes["instructions"].strip()
    return replace(mode, **changes)


def _code_settings_of(mode: ShellMode) -> set[str]:
    """Return those of `_CODE_SETTINGS` that have an effect in this mode."""
    if not isinstance(mode, CodeMode):
        return set()
    settings = {"language"}
    if mode.reached_by == "tty":
        settings.add("waiting")
    if mode.front_end == "heredoc":
        settings.add("keep_variables")
    return settings
