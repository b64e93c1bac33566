"""What a mode is: a brief that says how to submit code, and the tools to submit it with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import jinja2

from bimode import runtime

from .tools.shell import Shell
from .tools.terminal import Terminal
from .tools.tool import Tool

ToolCall = tuple[str, dict[str, Any]]


class Mode(Protocol):
    @property
    def front_end(self) -> str:
        """The only front end that the runtime accepts during an episode."""

    @property
    def language(self) -> str: ...

    @property
    def keep_variables(self) -> bool: ...

    @property
    def solution_kind(self) -> str:
        """Which of a task's scripted solutions this mode can play."""

    def brief(self, task: str, own_tools: bool = False) -> str:
        """With `own_tools` it speaks of a shell and a tty in general, for an agent that brings its own."""

    def skill(self) -> str: ...

    def tools(self, cwd: Path, env: Mapping[str, str]) -> list[Tool]: ...

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        """The tool calls that submit each step in turn."""


@cache
def _templates() -> jinja2.Environment:
    folders = [Path(__file__).with_name("briefs"), Path(runtime.__file__).parent]
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders), undefined=jinja2.StrictUndefined, trim_blocks=True
    )


@dataclass(frozen=True)
class CodeMode:
    """Code through a heredoc or a REPL. All briefs come from one template, so that they stay twins."""

    front_end: str
    language: str = "python"
    keep_variables: bool = False
    instructions: str = ""
    """A paragraph added to the brief: the treatment of an arm that tests wording."""

    @property
    def solution_kind(self) -> str:
        return self.language

    @property
    def command(self) -> list[str]:
        return ["bimode-browser", "repl" if self.front_end == "repl" else "python"]

    def _render(self, template: str, **values: object) -> str:
        return _templates().get_template(template).render(mode=self, **values) + "\n"

    def brief(self, task: str, own_tools: bool = False) -> str:
        return self._render("brief.md", task=task, own_tools=own_tools)

    def skill(self) -> str:
        return self._render("skill.md", own_tools=True)

    def tools(self, cwd: Path, env: Mapping[str, str]) -> list[Tool]:
        shell = Shell(cwd, env)
        return [shell, Terminal(self.command, cwd, env)] if self.front_end == "repl" else [shell]

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        if self.front_end == "repl":
            writes: list[ToolCall] = [("terminal", {"action": "write", "input": step}) for step in steps]
            return [("terminal", {"action": "start"}), *writes]
        return [("shell", {"command": self._heredoc(step)}) for step in steps]

    def _heredoc(self, code: str) -> str:
        end = "EOF"
        while end in code:
            end += "_"
        return f"{' '.join(self.command)} <<'{end}'\n{code.removesuffix(chr(10))}\n{end}"
