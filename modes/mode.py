"""What a mode is: a brief that says how to submit code, and the tools to submit it with."""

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
from .tools.shell import Shell
from .tools.terminal import Terminal
from .tools.timed import TimedTerminal
from .tools.tool import Tool, last_printed

ToolCall = tuple[str, dict[str, Any]]


class Session(NamedTuple):
    """A mode's tools while they are open, and the environment in which they run."""

    tools: dict[str, Tool]
    env: dict[str, str]
    instructions: str = ""
    """An MCP server's, which end the brief."""

    def close(self) -> None:
        """End all that the tools started. May be called from another thread during a call."""
        for tool in self.tools.values():
            tool.close()


class Mode(Protocol):
    @property
    def front_end(self) -> str:
        """The only front end that the runtime accepts during an episode."""

    @property
    def language(self) -> str: ...

    @property
    def keep_variables(self) -> bool: ...

    @property
    def has_rounds(self) -> bool:
        """Whether what the agent submits goes through our executor, whose journal counts it."""

    @property
    def browser(self) -> str:
        """`runtime`; ours over a DevTools port (`cdp`); or its `own`, which cannot be looked into."""

    @property
    def reached_by(self) -> str:
        """What an agent needs for it: a `shell`, a `tty`, or the mode's own `tools`."""

    @property
    def solution_kind(self) -> str:
        """Which of a task's scripted solutions this mode can play."""

    @property
    def program_words(self) -> Sequence[str]:
        """The other programs that it runs, with their arguments, so that a sandbox can be given them."""

    def brief(self, task: str, own_tools: bool = False) -> str:
        """With `own_tools` it speaks of a shell and a tty in general, for an agent that brings its own."""

    def skill(self) -> str: ...

    def require(self) -> None:
        """Raises Missing if a program that it needs is not installed."""

    def open(
        self, cwd: Path, env: Mapping[str, str], offer: Mapping[str, str]
    ) -> AbstractContextManager[Session]:
        """`offer` is for another browser than the runtime's: our `cdp` address, or `proxy` and `site`."""

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        """The tool calls that submit each step in turn."""

    def answer_in(self, output: str) -> str:
        """A scripted solution's answer, from the output of its last step."""


@cache
def _templates() -> jinja2.Environment:
    """A brief's template may come with a stranger's run folder, so it can run no code."""
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("briefs"))
    return SandboxedEnvironment(loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True)


@dataclass(frozen=True)
class ShellMode:
    """Commands in a shell, and the base of every mode. All briefs share one template, to stay twins."""

    front_end: str
    language: str = "python"
    keep_variables: bool = False
    instructions: str = ""
    """A paragraph added to the brief: the treatment of an arm that tests wording."""
    own_brief: str = ""
    """A user's template in place of the bundled one."""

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
        """The template that says how to submit."""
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
        own = self.own_brief and _templates().from_string(self.own_brief)
        return self._render(own or _templates().get_template("brief.md"), task=task, own_tools=own_tools)

    def skill(self) -> str:
        return self._render(_templates().get_template("skill.md"), own_tools=True)

    def usage(self) -> str:
        return self._render(_templates().get_template("usage.md"), own_tools=False)

    def tools(self, cwd: Path, env: Mapping[str, str]) -> list[Tool]:
        return [Shell(cwd, env)]

    @contextmanager
    def open(self, cwd: Path, env: Mapping[str, str], offer: Mapping[str, str]) -> Iterator[Session]:
        session = Session({tool.name: tool for tool in self.tools(cwd, env)}, dict(env))
        try:
            yield session
        finally:
            session.close()

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        return [("shell", {"command": step}) for step in steps]


@dataclass(frozen=True)
class CodeMode(ShellMode):
    """Code through a heredoc, a REPL or the code tool."""

    submits = "code"
    waiting: Literal["prompt", "timer"] = "prompt"
    """Whether the terminal tool returns when the REPL is ready, or when its timer runs out."""

    @property
    def solution_kind(self) -> str:
        return self.language

    @cached_property
    def reference(self) -> str:
        return (Path(runtime.__file__).with_name(self.language) / "reference.md").read_text("utf-8").strip()

    @property
    def command(self) -> list[str]:
        words = ["repl"] * (self.front_end == "repl") + ["nodejs"] * (self.language == "javascript")
        return ["bimode-browser", *(words or ["python"])]

    def tools(self, cwd: Path, env: Mapping[str, str]) -> list[Tool]:
        if self.front_end == "tool":
            return [CodeTool(self.language, cwd, env)]
        shell, terminal = Shell(cwd, env), TimedTerminal if self.waiting == "timer" else Terminal
        return [shell, terminal(self.command, cwd, env)] if self.front_end == "repl" else [shell]

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        if self.front_end == "tool":
            return [(CodeTool.name, {"code": step}) for step in steps]
        if self.front_end == "repl":
            writes: list[ToolCall] = [("terminal", {"action": "write", "input": step}) for step in steps]
            return [("terminal", {"action": "start"}), *writes]
        return [("shell", {"command": self.heredoc(" ".join(self.command), step)}) for step in steps]

    @staticmethod
    def heredoc(command: str, code: str) -> str:
        end = "EOF"
        while end in code:
            end += "_"
        return f"{command} <<'{end}'\n{code.removesuffix(chr(10))}\n{end}"
