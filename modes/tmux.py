"""Define the mode in which an agent that has only a shell drives the REPL through tmux."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .mode import CodeMode, ToolCall
from .tools.shell import ShellTool
from .tools.tool import MissingProgram, Tool

# A scripted solution cannot judge the screen as a model does, so it waits for the prompt count to rise.
_CAPTURE_SCREEN = "tmux capture-pane -p -J -S - -t repl"
_COUNT_PROMPTS = f"before=$({_CAPTURE_SCREEN} | grep -c '^>>>')"
_AWAIT_NEW_PROMPT = (
    f"until screen=$({_CAPTURE_SCREEN} | grep .); [ $(grep -c '^>>>' <<<\"$screen\") -gt $before ] "
    '&& [[ $screen =~ \\>\\>\\>\\ *$ ]]; do sleep 0.02; done; tail -n 40 <<<"$screen"'
)


@dataclass(frozen=True)
class TmuxMode(CodeMode):
    front_end: str = "repl"

    @property
    def reached_by(self) -> str:
        return "shell"

    @property
    def paragraph(self) -> str:
        return "tmux.md"

    @property
    def program_words(self) -> Sequence[str]:
        return ["tmux"]

    def require(self) -> None:
        if not shutil.which("tmux"):
            raise MissingProgram(
                "tmux is not on PATH. Install it with `apt-get install tmux` or `brew install tmux`."
            )

    def tools(self, cwd: Path, env: Mapping[str, str]) -> list[Tool]:
        return [ShellTool(cwd, env)]

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        start = f"tmux new-session -d -s repl -x 200 -y 50 {shlex.quote(' '.join(self.command))}; before=0"
        paste = f"{_COUNT_PROMPTS}; tmux paste-buffer -p -t repl; tmux send-keys -t repl Enter"
        commands = [start]
        for step in steps:
            load = self.heredoc("tmux load-buffer -", step)
            commands.append(f"{load}\n{paste}")
        return [("shell", {"command": f"{command}\n{_AWAIT_NEW_PROMPT}"}) for command in commands]
