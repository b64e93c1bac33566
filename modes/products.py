"""Another maker's browser tool as a mode: its own commands, instructions, daemon and browser."""

import json
import os
import secrets
import shutil
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import psutil

from bimode.runtime.processes import kill_trees

from .mode import Session, ShellMode

_MARK = "BIMODE_PRODUCT_EPISODE"
_QUIET = {"NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1", "npm_config_offline": "true"}


class ProductMissing(Exception):
    """The product or its instructions are not installed. The message says what to do."""


@dataclass(frozen=True, kw_only=True)
class ProductMode(ShellMode):
    front_end: str = "product"
    executable: str
    manual: str
    """The file of its instructions: in its npm package, or else a path."""
    install: str = ""
    env: Mapping[str, str] = field(default_factory=dict)

    has_rounds = False
    own_browser = True

    @property
    def solution_kind(self) -> str:
        return Path(self.executable).name

    @cached_property
    def reference(self) -> str:
        """Raises ProductMissing."""
        advice = f" Install it with `{self.install}`." if self.install else ""
        if not (program := shutil.which(self.executable)):
            raise ProductMissing(f"{self.executable} is not on PATH.{advice}")
        packages = [
            folder for folder in Path(program).resolve().parents if (folder / "package.json").exists()
        ]
        for path in [*(folder / self.manual for folder in packages[:1]), Path(self.manual).expanduser()]:
            if path.is_file():
                return _read(path)
        raise ProductMissing(f"The instructions of {self.executable}, {self.manual}, were not found.{advice}")

    @contextmanager
    def open(self, cwd: Path, env: Mapping[str, str], proxy: str = "", site: str = "") -> Iterator[Session]:
        """With an empty home. All that was started in it ends with it. Without `site`, it may reach any."""
        values = {"{chromium}": env["BIMODE_CHROMIUM"], "{proxy}": proxy, "{site}": site}
        values["{sandbox}"] = "true" if os.geteuid() else "false"  # Chromium refuses its sandbox to root.
        own = {}
        for name, value in self.env.items():
            if site or not ("{proxy}" in value or "{site}" in value):
                for placeholder, text in values.items():
                    value = value.replace(placeholder, text)
                own[name] = value
        mark = secrets.token_hex(8)
        # Under /tmp, since a product's sockets go here and their paths must be short.
        with tempfile.TemporaryDirectory(prefix="bm", dir="/tmp", ignore_cleanup_errors=True) as home:
            own = {**env, **_QUIET, "HOME": home, "TMPDIR": home, **own, _MARK: mark}
            try:
                with super().open(cwd, own) as session:
                    yield session
            finally:
                kill_trees(_marked(mark))


def _read(path: Path) -> str:
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except (OSError, UnicodeDecodeError) as error:
        raise ProductMissing(f"Cannot read {path} as UTF-8 text: {error}") from error
    if "\0" in text or not text.strip():
        raise ProductMissing(f"{path} is empty or is not UTF-8 text. Save the instructions as UTF-8.")
    return "\n".join(text.splitlines()).strip()


def _marked(mark: str) -> Iterator[psutil.Process]:
    """A daemon leaves its parent and its process group, but keeps its environment."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get(_MARK) == mark:
                yield process


PRODUCTS = {
    name: ProductMode(**settings)
    for name, settings in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
}
