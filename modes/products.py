"""Use a third-party browser tool as a mode. The tool is either a command-line program or an MCP server."""

import json
import re
import shutil
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from bimode.base.errors import how_to_install
from bimode.runtime import chromium

from .mode import ShellMode, ToolCall, ToolSession
from .tools.tool import MissingProgram

_PLACEHOLDER = re.compile(r"\{(chromium|sandbox|cdp|proxy|site)\}")
_OFFLINE_ENV = {"NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1", "npm_config_offline": "true"}


@dataclass(frozen=True, kw_only=True)
class ProductMode(ShellMode):
    """A mode in which an agent runs a third-party program's commands in a shell."""

    front_end: str = "product"
    executable: str
    manual: str
    """The path of the program's instructions. It is looked up in the program's npm package first."""
    install: str = ""
    args: Sequence[str] = ()
    """The arguments with which an MCP server is started.

    Like `env`, they may hold placeholders such as {cdp}.
    """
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
            raise MissingProgram(f"{self.executable} is not on PATH.{self._install_advice}")

    @property
    def _install_advice(self) -> str:
        return f" Install it with `{self.install}`." if self.install else ""

    @cached_property
    def reference(self) -> str:
        """The program's own instructions. Raises MissingProgram if the program or the file is not found."""
        self.require()
        if not self.manual:
            return ""
        program = Path(shutil.which(self.executable) or "").resolve()
        packages = [folder for folder in program.parents if (folder / "package.json").exists()]
        candidates = [Path(self.manual).expanduser()]
        if packages:
            candidates.insert(0, packages[0] / self.manual)
        for path in candidates:
            if path.is_file():
                return _read_manual(path)
        raise MissingProgram(
            f"The instructions of {self.executable}, {self.manual}, were not found.{self._install_advice}"
        )

    @contextmanager
    def open(self, cwd: Path, env: Mapping[str, str], offer: Mapping[str, str]) -> Iterator[ToolSession]:
        sandbox = "true" if chromium.can_use_sandbox() else "false"
        values = {"chromium": env["BIMODE_CHROMIUM"], "sandbox": sandbox, **offer}

        # A setting is dropped if a placeholder in it has no value, as {proxy} has none on the open web.
        def can_fill(text: str) -> bool:
            return all(name in values for name in _PLACEHOLDER.findall(text))

        def fill(text: str) -> str:
            return _PLACEHOLDER.sub(lambda found: values[found[1]], text)

        product_env = {name: fill(value) for name, value in self.env.items() if can_fill(value)}
        args = [fill(word) for word in self.args if can_fill(word)]
        with self._session(cwd, {**env, **_OFFLINE_ENV, **product_env}, args) as session:
            yield session

    def _session(
        self, cwd: Path, env: dict[str, str], args: list[str]
    ) -> AbstractContextManager[ToolSession]:
        return super().open(cwd, env, {})


@dataclass(frozen=True, kw_only=True)
class McpMode(ProductMode):
    """A mode in which an agent calls the tools of a third-party MCP server."""

    front_end: str = "mcp"
    manual: str = ""

    submits = "actions"

    def require(self) -> None:
        if find_spec("mcp") is None:
            raise MissingProgram(f"It needs the mcp extra. {how_to_install('mcp')}")
        super().require()

    @contextmanager
    def _session(self, cwd: Path, env: dict[str, str], args: list[str]) -> Iterator[ToolSession]:
        from .tools.mcp_client import open_server_tools

        with open_server_tools([self.executable, *args], cwd, env) as offered:
            yield ToolSession({tool.name: tool for tool in offered.tools}, env, offered.instructions)

    def script(self, steps: Sequence[str]) -> list[ToolCall]:
        """Return a tool call for each step, which is written as a tool's name and its arguments in JSON."""
        calls = []
        for step in steps:
            name, arguments = step.split(maxsplit=1)
            calls.append((name, json.loads(arguments)))
        return calls

    def answer_in(self, output: str) -> str:
        """Return the first line that is not a heading, where Playwright's server puts a call's value."""
        return next((line for line in output.splitlines() if line and not line.startswith("#")), "")


def _read_manual(path: Path) -> str:
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except (OSError, UnicodeDecodeError) as error:
        raise MissingProgram(f"Cannot read {path} as UTF-8 text: {error}") from error
    if "\0" in text or not text.strip():
        raise MissingProgram(f"{path} is empty or is not UTF-8 text. Save the instructions as UTF-8.")
    return "\n".join(text.splitlines()).strip()


def _load_bundled_products() -> dict[str, ProductMode]:
    """Read products.toml. An entry with a manual is a command-line program, and any other an MCP server."""
    products = {}
    for name, settings in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        mode_class = ProductMode if "manual" in settings else McpMode
        products[name] = mode_class(**settings)
    return products


PRODUCTS = _load_bundled_products()
