"""Another maker's browser tool as a mode: a program with commands of its own, or an MCP server."""

import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from .mode import Session, ShellMode, ToolCall
from .tools.tool import Missing

_PLACEHOLDER = re.compile(r"\{(chromium|sandbox|cdp|proxy|site)\}")
_QUIET = {"NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1", "npm_config_offline": "true"}


@dataclass(frozen=True, kw_only=True)
class ProductMode(ShellMode):
    front_end: str = "product"
    executable: str
    manual: str
    """The file of its instructions: in its npm package, or else a path."""
    install: str = ""
    args: Sequence[str] = ()
    """For an MCP server, which we start. Like `env`, they may hold placeholders."""
    env: Mapping[str, str] = field(default_factory=dict)

    has_rounds = False

    @property
    def browser(self) -> str:
        return "cdp" if any("{cdp}" in value for value in (*self.env.values(), *self.args)) else "own"

    @property
    def program_words(self) -> Sequence[str]:
        return [self.executable, *self.args, *self.env.values()]

    @property
    def solution_kind(self) -> str:
        return Path(self.executable).name

    def require(self) -> None:
        if not shutil.which(self.executable):
            raise Missing(f"{self.executable} is not on PATH.{self._advice}")

    @property
    def _advice(self) -> str:
        return f" Install it with `{self.install}`." if self.install else ""

    @cached_property
    def reference(self) -> str:
        """Raises Missing."""
        self.require()
        if not self.manual:
            return ""
        program = Path(shutil.which(self.executable) or "").resolve()
        packages = [folder for folder in program.parents if (folder / "package.json").exists()]
        for path in [*(folder / self.manual for folder in packages[:1]), Path(self.manual).expanduser()]:
            if path.is_file():
                return _read(path)
        raise Missing(f"The instructions of {self.executable}, {self.manual}, were not found.{self._advice}")

    @contextmanager
    def open(self, cwd: Path, env: Mapping[str, str], offer: Mapping[str, str]) -> Iterator[Session]:
        sandbox = "true" if os.geteuid() else "false"  # Chromium refuses its sandbox to root.
        values = {"chromium": env["BIMODE_CHROMIUM"], "sandbox": sandbox, **offer}

        def filled(text: str) -> str | None:
            """None if it asks for the proxy, and the task is on the open web."""
            known = all(name in values for name in _PLACEHOLDER.findall(text))
            return _PLACEHOLDER.sub(lambda found: values[found[1]], text) if known else None

        own = {name: text for name, value in self.env.items() if (text := filled(value)) is not None}
        args = [text for word in self.args if (text := filled(word)) is not None]
        with self._session(cwd, {**env, **_QUIET, **own}, args) as session:
            yield session

    def _session(self, cwd: Path, env: dict[str, str], args: list[str]) -> AbstractContextManager[Session]:
        return super().open(cwd, env, {})


@dataclass(frozen=True, kw_only=True)
class McpMode(ProductMode):
    front_end: str = "mcp"
    manual: str = ""

    submits = "actions"

    def require(self) -> None:
        if find_spec("mcp") is None:
            raise Missing("It needs the mcp extra. In bimode's checkout, run: pip install '.[mcp]'")
        super().require()

    @contextmanager
    def _session(self, cwd: Path, env: dict[str, str], args: list[str]) -> Iterator[Session]:
        from .tools.mcp_client import servers_tools

        with servers_tools([self.executable, *args], cwd, env) as offered:
            yield Session({tool.name: tool for tool in offered.tools}, env, offered.instructions)

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        return [
            (name, json.loads(arguments)) for name, arguments in (step.split(maxsplit=1) for step in steps)
        ]

    def answer_in(self, output: str) -> str:
        """Playwright's server puts a call's value first, under a heading."""
        return next((line for line in output.splitlines() if line and not line.startswith("#")), "")


def _read(path: Path) -> str:
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except (OSError, UnicodeDecodeError) as error:
        raise Missing(f"Cannot read {path} as UTF-8 text: {error}") from error
    if "\0" in text or not text.strip():
        raise Missing(f"{path} is empty or is not UTF-8 text. Save the instructions as UTF-8.")
    return "\n".join(text.splitlines()).strip()


PRODUCTS = {
    name: (ProductMode if "manual" in settings else McpMode)(**settings)
    for name, settings in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
}
