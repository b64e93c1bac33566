"""One task of WebArena-Infinity, on an instance of its application that only its episode has."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from bimode.tasks.server import serve
from bimode.tasks.task import Check, Instance, Outcome
from bimode.tasks.task_list import summary
from bimode.tasks.webarena.contract import SERVED_FOLDERS, Contract
from bimode.tasks.webarena.verifier import NAME, verify

_ANY_STATE = (
    r"/api/(state|reset)\b|\bjs/(data|state)\.js|\b(AppState|localStorage|storage_state|storageState)\b"
)
_GLOBAL = re.compile(r"^(?:const|let|var|class) (\w{3,})", re.M)


@dataclass(frozen=True)
class Application:
    folder: Path

    def _files(self) -> list[Path]:
        inside = (path for name in SERVED_FOLDERS for path in (self.folder / name).rglob("[!.]*"))
        return [self.folder / "index.html", *sorted(filter(Path.is_file, inside))]

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(b"".join(map(_content, self._files()))).digest()

    @cached_property
    def state_pattern(self) -> str:
        """Its scripts' global names are there for any code that runs in the page."""
        scripts = (path.read_text("utf-8", "replace") for path in self._files() if path.suffix == ".js")
        names = sorted({name for script in scripts for name in _GLOBAL.findall(script)} | {"AppState"})
        return rf"{_ANY_STATE}|\b({'|'.join(names)})[.\[]\w"


def _content(path: Path) -> bytes:
    """Git may have changed the line ends in one checkout and not in another."""
    return path.read_bytes().replace(b"\r\n", b"\n")


@dataclass(frozen=True)
class ArenaTask:
    name: str
    level: str
    instruction: str
    verifier: Path
    application: Application

    seeded: ClassVar[bool] = False
    exclusive: ClassVar[bool] = False
    needs_network: ClassVar[bool] = False

    @property
    def description(self) -> str:
        return summary(self.level, self.instruction)

    def fingerprint(self) -> str:
        asked = self.instruction.encode(errors="replace") + _content(self.verifier)
        return hashlib.sha256(self.application.digest + asked).hexdigest()[:16]

    @contextmanager
    def setup(self, seed: int | None) -> Iterator[Instance]:
        contract = Contract(self.application.folder)
        with serve(contract.app) as server:

            def check(outcome: Outcome) -> list[Check]:
                server.wait_idle()  # The page's last state may be on its way.
                if contract.state is None:
                    return [Check(NAME, False, "The application was never opened.")]
                return [verify(self.verifier, server.origin)]

            yield Instance(
                prompt=f"{self.instruction}\n\nStart at {server.origin}/ and work through its pages.",
                start_url=f"{server.origin}/",
                check=check,
                data_hash=self.fingerprint(),
                origin=server.origin,
                wait_idle=server.wait_idle,
                bypassed_browser=server.bypassed_browser,
                state_pattern=self.application.state_pattern,
            )
