"""The REPL for an agent that has only a shell, which drives it through tmux."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .mode import CodeMode, ToolCall
from .tools.shell import Shell
from .tools.tool import Missing, Tool

# A script cannot look and judge as a model does, so it counts the prompts and waits for one more.
_SCREEN = "tmux capture-pane -p -J -S - -t repl"
_COUNT = f"before=$({_SCREEN} | grep -c '^>>>')"
_AWAIT = (
    f"until screen=$({_SCREEN} | grep .); [ $(grep -c '^>>>' <<<\"$screen\") -gt $before ] "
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
            raise Missing(
                "tmux is not on PATH. Install it with `apt-get install tmux` or `brew install tmux`."
            )

    def tools(self, cwd: Path, env: Mapping[str, str]) -> list[Tool]:
        return [Shell(cwd, env)]

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        start = f"tmux new-session -d -s repl -x 200 -y 50 {shlex.quote(' '.join(self.command))}; before=0"
        paste = f"{_COUNT}; tmux paste-buffer -p -t repl; tmux send-keys -t repl Enter"
        commands = [start, *(f"{self.heredoc('tmux load-buffer -', step)}\n{paste}" for step in steps)]
        return [("shell", {"command": f"{command}\n{_AWAIT}"}) for command in commands]
