"""What a daemon permits and records. A harness sets these for an episode; they outlive a restart."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from .home import Home, Unavailable, is_set

IMPOSED = Path("/run/bimode/rules.json")
"""In a sandbox, where it cannot be changed, and holds whichever home a daemon is started with."""
_COMMANDS = {
    ("heredoc", "python"): "`bimode-browser python`",
    ("heredoc", "javascript"): "`bimode-browser nodejs`",
    ("repl", "python"): "`bimode-browser repl` in a terminal",
    ("repl", "javascript"): "`bimode-browser repl nodejs` in a terminal",
    ("tool", "python"): "the `run_code` tool",
    ("tool", "javascript"): "the `run_code` tool",
    ("command", "python"): "single commands such as `bimode-browser open URL`",
}


@dataclass(frozen=True)
class Rules:
    journal: str | None = None
    """The file, or the socket, to which each round is written."""
    front_end: str | None = None
    """If set, the only one accepted: `heredoc`, `repl` (with a tty), `tool` or `command`."""
    language: str = "python"
    """The language of `front_end`, and of the worker that is kept warm."""
    keep_variables: bool = False
    """Heredocs share one namespace."""
    context: dict[str, Any] = field(default_factory=dict)
    """Arguments to Playwright's `new_context` for every space."""
    element_timeout_ms: float = 8_000
    """How long a locator waits for its element, in a space that has not been told otherwise."""

    @classmethod
    def load(cls, home: Home) -> Self:
        for path in (IMPOSED, Path(home.file(IMPOSED.name))):
            with suppress(OSError, ValueError, TypeError):
                return cls(**json.loads(path.read_text()))
        return cls(journal=os.environ.get("BIMODE_JOURNAL") or None, context=_context_from_environment())

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    def refusal(self, front_end: str, language: str, tty: bool) -> str | None:
        if self.front_end is None:
            return None
        if (front_end, language) == (self.front_end, self.language) and (tty or front_end != "repl"):
            return None
        allowed = _COMMANDS.get((self.front_end, self.language), "its own command")
        return f"Refused: here the browser is driven only through {allowed}."


def _context_from_environment() -> dict[str, Any]:
    context: dict[str, Any] = {}
    if login := os.environ.get("BIMODE_STORAGE_STATE"):
        context["storage_state"] = login
    if is_set("BIMODE_IGNORE_HTTPS_ERRORS"):
        context["ignore_https_errors"] = True
    if address := os.environ.get("BIMODE_HTTP_CREDENTIALS"):
        context["http_credentials"] = _credentials(address)
    return context


def _credentials(address: str) -> dict[str, str]:
    """They come with their site, so that no other is sent them."""
    url = urlsplit(address)
    if not (url.scheme in ("http", "https") and url.hostname and url.username and url.password):
        raise Unavailable("BIMODE_HTTP_CREDENTIALS must have the form https://user:password@host.")
    host = url.netloc.rpartition("@")[2].removesuffix(":443" if url.scheme == "https" else ":80")
    origin = f"{url.scheme}://{host}"
    return {"username": unquote(url.username), "password": unquote(url.password), "origin": origin}
