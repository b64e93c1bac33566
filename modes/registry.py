"""List the bundled modes by name.

A variant, such as `repl-batched`, differs from its parent in one setting.
"""

from pathlib import Path

from .mode import CodeMode, Mode, ShellMode
from .tmux import TmuxMode


def _paragraph(name: str) -> str:
    return (Path(__file__).with_name("briefs") / name).read_text(encoding="utf-8").strip()


MODES: dict[str, Mode] = {
    "heredoc": CodeMode("heredoc"),
    "repl": CodeMode("repl"),
    "repl-batched": CodeMode("repl", instructions=_paragraph("batched.md")),
    "heredoc-batched": CodeMode("heredoc", instructions=_paragraph("batched.md")),
    "heredoc-stepwise": CodeMode("heredoc", instructions=_paragraph("stepwise.md")),
    "heredoc-stateful": CodeMode("heredoc", keep_variables=True),
    "repl-timer": CodeMode("repl", waiting="timer"),
    "repl-timer-stepwise": CodeMode("repl", waiting="timer", instructions=_paragraph("stepwise.md")),
    "repl-tmux": TmuxMode(),
    "code-tool": CodeMode("tool"),
    "code-tool-js": CodeMode("tool", "javascript"),
    "commands": ShellMode("command"),
    "heredoc-js": CodeMode("heredoc", "javascript"),
    "repl-js": CodeMode("repl", "javascript"),
}
