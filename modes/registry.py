"""The bundled modes, by name."""

from .mode import CodeMode, Mode

MODES: dict[str, Mode] = {
    "heredoc": CodeMode("heredoc"),
    "repl": CodeMode("repl"),
}
