"""The `Mode` interface, and the two base classes that implement it: `ShellMode` and `CodeMode`.

A mode is a brief that tells an agent how to submit code, and the tools to submit it with. registry.py lists
the bundled modes.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from bimode import runtime

from .tools.code import CodeTool
from .tools.shell import ShellTool
from .tools.terminal import TerminalTool
from .tools.timed import TimedTerminalTool
from .tools.tool import Tool, last_printed

ToolCall = tuple[str, dict[str, Any]]


class ToolSession(NamedTuple):
    """A mode's tools while they are open, and the environment in which they run."""

    tools: dict[str, Tool]
    env: dict[str, str]
    instructions: str = ""
    """The instructions that an MCP server supplies. They are appended to the brief."""

    def close(self) -> None:
        """Kill every process that the tools started. Another thread may call this during a tool call."""
        for tool in self.tools.values():
            tool.close()


class Mode(Protocol):
    """The interface through which the harness uses a mode."""

    @property
    def front_end(self) -> str:
        """The only front end that the runtime accepts during an episode."""

    @property
    def language(self) -> str: ...

    @property
    def keep_variables(self) -> bool: ...

    @property
    def has_rounds(self) -> bool:
        """True if the agent's submissions run in bimode's executor, whose journal counts them as rounds."""

    @property
    def browser(self) -> str:
        """The browser that the mode drives.

        `runtime` is the daemon's browser, `cdp` is a browser that the harness offers on a DevTools port, and
        `own` is one that the mode's program starts and the harness cannot inspect.
        """

    @property
    def reached_by(self) -> str:
        """The means by which an agent uses the mode: a `shell`, a `tty`, or the mode's own `tools`."""

    @property
    def solution_kind(self) -> str:
        """The kind of scripted solution that this mode can play, such as `python` or `commands`."""

    @property
    def program_words(self) -> Sequence[str]:
        """The other programs that the mode runs, with their arguments, so that a sandbox can include them."""

    def brief(self, task: str, own_tools: bool = False) -> str:
        """Return the prompt that gives an agent its task and tells it how to use the browser.

        Set `own_tools` for an agent that brings its own tools. The brief then speaks of a shell and a tty in
        general, and does not name bimode's tools.
        """

    def skill(self) -> str:
        """Return the text of a skill file that teaches an agent this mode, with no task in it."""

    def require(self) -> None:
        """Raise MissingProgram if a program that the mode needs is not installed."""

    def open(
        self, cwd: Path, env: Mapping[str, str], offer: Mapping[str, str]
    ) -> AbstractContextManager[ToolSession]:
        """Open the mode's tools for the duration of a `with` block.

        `offer` is for a mode that does not use the runtime's browser. It holds the `cdp` address if the
        harness has started a browser for the mode, and the addresses of the `proxy` and the `site` if the
        browser's network is restricted.
        """

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        """Return the tool calls that submit the steps of a scripted solution, one after another."""

    def answer_in(self, output: str) -> str:
        """Return a scripted solution's answer, given the output of its last step."""


@cache
def _templates() -> jinja2.Environment:
    """Return the Jinja environment for briefs.

    It is sandboxed because a template may come from someone else's run folder, and must not be able to run
    code.
    """
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("briefs"))
    return SandboxedEnvironment(loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True)


@dataclass(frozen=True)
class ShellMode:
    """The mode in which an agent runs single commands in a shell, and the base class of every other mode.

    All modes render one shared template, so their briefs differ only where the modes do.
    """

    front_end: str
    language: str = "python"
    keep_variables: bool = False
    instructions: str = ""
    """An extra paragraph for the brief, for experiments that test the effect of wording."""
    own_brief: str = ""
    """The text of a user's template, which replaces the bundled brief."""

    has_rounds = True
    submits = "commands"

    @property
    def browser(self) -> str:
        return "runtime"

    @property
    def reached_by(self) -> str:
        return {"repl": "tty", "tool": "tools", "mcp": "tools"}.get(self.front_end, "shell")

    @property
    def paragraph(self) -> str:
        """The file name of the template that tells the agent how to submit in this mode."""
        return f"{self.front_end}.md"

    @property
    def program_words(self) -> Sequence[str]:
        return ()

    def require(self) -> None:
        pass

    def answer_in(self, output: str) -> str:
        return last_printed(output)

    @property
    def solution_kind(self) -> str:
        return "commands"

    @cached_property
    def reference(self) -> str:
        return (Path(__file__).with_name("commands") / "reference.md").read_text(encoding="utf-8").strip()

    def _render(self, template: jinja2.Template, **values: object) -> str:
        return template.render(mode=self, **values) + "\n"

    def brief(self, task: str, own_tools: bool = False) -> str:
        if self.own_brief:
            template = _templates().from_string(self.own_brief)
        else:
            template = _templates().get_template("brief.md")
        return self._render(template, task=task, own_tools=own_tools)

    def skill(self) -> str:
        return self._render(_templates().get_template("skill.md"), own_tools=True)

    def usage(self) -> str:
        """Return the part of the brief that explains how to submit code and use the browser."""
        return self._render(_templates().get_template("usage.md"), own_tools=False)

    def tools(self, cwd: Path, env: Mapping[str, str]) -> list[Tool]:
        return [ShellTool(cwd, env)]

    @contextmanager
    def open(self, cwd: Path, env: Mapping[str, str], offer: Mapping[str, str]) -> Iterator[ToolSession]:
        session = ToolSession({tool.name: tool for tool in self.tools(cwd, env)}, dict(env))
        try:
            yield session
        finally:
            session.close()

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        return [("shell", {"command": step}) for step in steps]


@dataclass(frozen=True)
class CodeMode(ShellMode):
    """A mode in which an agent submits code, through a heredoc, a REPL or the code tool."""

    submits = "code"
    waiting: Literal["prompt", "timer"] = "prompt"
    """The terminal tool returns either when the REPL shows its `prompt`, or when a `timer` runs out."""

    @property
    def solution_kind(self) -> str:
        return self.language

    @cached_property
    def reference(self) -> str:
        return (Path(runtime.__file__).with_name(self.language) / "reference.md").read_text("utf-8").strip()

    @property
    def command(self) -> list[str]:
        """The command line that starts this mode's front end."""
        is_javascript = self.language == "javascript"
        if self.front_end == "repl":
            return ["bimode-browser", "repl", "nodejs"] if is_javascript else ["bimode-browser", "repl"]
        return ["bimode-browser", "nodejs" if is_javascript else "python"]

    def tools(self, cwd: Path, env: Mapping[str, str]) -> list[Tool]:
        if self.front_end == "tool":
            return [CodeTool(self.language, cwd, env)]
        if self.front_end == "repl":
            terminal_class = TimedTerminalTool if self.waiting == "timer" else TerminalTool
            return [ShellTool(cwd, env), terminal_class(self.command, cwd, env)]
        return [ShellTool(cwd, env)]

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        if self.front_end == "tool":
            return [(CodeTool.name, {"code": step}) for step in steps]
        if self.front_end == "repl":
            writes: list[ToolCall] = [("terminal", {"action": "write", "input": step}) for step in steps]
            return [("terminal", {"action": "start"}), *writes]
        return [("shell", {"command": self.heredoc(" ".join(self.command), step)}) for step in steps]

    @staticmethod
    def heredoc(command: str, code: str) -> str:
        """Return a shell command that passes `code` to `command` as a heredoc."""
        delimiter = "EOF"
        while delimiter in code:
            delimiter += "_"
        body = code.removesuffix("\n")
        return f"{command} <<'{delimiter}'\n{body}\n{delimiter}"
