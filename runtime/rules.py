"""Define the settings that say what a daemon permits and records.

The harness sets these rules for each episode. They are stored in a file, so they still apply after the daemon
restarts.
"""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from .home import Home, Unavailable, is_set

SANDBOX_RULES_FILE = Path("/run/bimode/rules.json")
"""The rules file inside a sandbox. The agent cannot change it, and it applies to a daemon with any home."""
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
    """The path of the file or socket to which each round of code is written."""
    front_end: str | None = None
    """If set, the only front end that may run code: `heredoc`, `repl` (with a tty), `tool` or `command`."""
    language: str = "python"
    """The language that `front_end` must use. A worker for this language is started in advance."""
    keep_variables: bool = False
    """If true, all heredocs share one namespace, so variables last from one to the next."""
    context: dict[str, Any] = field(default_factory=dict)
    """The arguments that every space passes to Playwright's `new_context`."""
    element_timeout_ms: float = 8_000
    """How long a locator waits for its element, unless the space sets its own timeout."""

    @classmethod
    def load(cls, home: Home) -> Self:
        """Read the rules from the sandbox's file, or else the home's file, or else the environment."""
        for path in (SANDBOX_RULES_FILE, Path(home.file(SANDBOX_RULES_FILE.name))):
            with suppress(OSError, ValueError, TypeError):
                return cls(**json.loads(path.read_text()))
        return cls(journal=os.environ.get("BIMODE_JOURNAL") or None, context=_context_from_environment())

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    def refusal(self, front_end: str, language: str, tty: bool) -> str | None:
        """Return the message that refuses code from this front end, or None if the code may run."""
        if self.front_end is None:
            return None
        lacks_tty = front_end == "repl" and not tty
        if front_end == self.front_end and language == self.language and not lacks_tty:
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
    """Parse `https://user:password@host` into Playwright's `http_credentials`.

    The result includes the origin, so that the password is sent to no other site.
    """
    url = urlsplit(address)
    if not (url.scheme in ("http", "https") and url.hostname and url.username and url.password):
        raise Unavailable("BIMODE_HTTP_CREDENTIALS must have the form https://user:password@host.")
    default_port = ":443" if url.scheme == "https" else ":80"
    host = url.netloc.rpartition("@")[2].removesuffix(default_port)
    origin = f"{url.scheme}://{host}"
    return {"username": unquote(url.username), "password": unquote(url.password), "origin": origin}
