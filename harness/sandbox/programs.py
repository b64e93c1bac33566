"""Find the files that a program needs in order to run: its installation, its interpreter and its modules."""

import json
import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from bimode import base, modes, runtime
from bimode.runtime import chromium
from bimode.runtime.home import Unavailable

from ..command_paths import possible_paths

SYSTEM = [Path(name) for name in ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/nix/store")]
_PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".rb", ".pl")


class SharedPath(NamedTuple):
    """A file or folder that the sandbox can read."""

    path: Path
    is_installed: bool = False
    """True if the path is part of a program's installation.

    Any other folder is searched for private files.
    """


def search_path() -> str:
    """Return the agent's PATH: the folder with bimode's commands, followed by the user's PATH."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    folders = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    ours = [folder for folder in folders if shutil.which("bimode-browser", path=folder)][:1]
    return os.pathsep.join([*ours, os.environ.get("PATH", os.defpath)])


def essentials() -> Iterator[SharedPath]:
    """Yield the files that every episode needs: bimode, Chromium, Node and a shell."""
    yield from _bimode_itself()
    with suppress(Unavailable):  # A missing Chromium is reported when the browser is started.
        browser = Path(chromium.find())
        yield SharedPath(browser.resolve().parent, is_installed=True)
        yield from files_for_program(browser)
    yield from files_for_command(["node", "bash", "sh"])
    if command := shutil.which("bimode-browser", path=search_path()):
        yield SharedPath(Path(command))
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
        folders = filter(os.path.isabs, os.environ.get(name, "").split(os.pathsep))
        yield from (SharedPath(Path(folder)) for folder in folders)


def _bimode_itself() -> Iterator[SharedPath]:
    """Yield our Python and our packages, except for the tasks.

    An editable install has each package in two places.
    """
    for prefix in {sys.prefix, sys.base_prefix}:
        yield from _installation(Path(prefix))
    yield SharedPath(Path(sys.executable), is_installed=True)
    for folder in map(Path, sys.path):  # The user's packages, or those of an environment under this one.
        if folder.name in ("site-packages", "dist-packages"):
            yield SharedPath(folder, is_installed=True)
    harness = Path(__file__).parents[1] / "__init__.py"
    for module in (Path(base.__file__), Path(runtime.__file__), Path(modes.__file__), harness):
        yield SharedPath(module.parent, is_installed=True)
        yield SharedPath(module.resolve().parent, is_installed=True)


def files_for_command(words: Sequence[str]) -> Iterator[SharedPath]:
    """Yield the programs and files that a command mentions, and the folders among its arguments."""
    folders, arguments = search_path(), {word.rpartition("=")[2] for word in words}
    for part in possible_paths(words):
        if os.path.isabs(part):
            if os.path.isfile(part) or (os.path.isdir(part) and part in arguments):
                yield from files_for_program(Path(part))
        elif "/" not in part and "\0" not in part and (program := shutil.which(part, path=folders)):
            yield from files_for_program(Path(program))


def files_for_program(file: Path) -> Iterator[SharedPath]:
    """Yield the file itself and, if it is a program or a script, its interpreter and its installation."""
    yield SharedPath(file)
    real = file.resolve()
    if not real.is_file():
        return
    interpreter = _interpreter(real)
    is_script = bool(interpreter) or real.suffix in _SCRIPT_SUFFIXES
    if not (is_script or os.access(real, os.X_OK)):
        return
    if (file.parent.parent / "pyvenv.cfg").is_file():  # Its Python is a link to the one that made it.
        yield from _installation(file.parent.parent)
        yield from _editable_projects(file.parent.parent)
    if interpreter and interpreter.resolve() != real:
        yield from files_for_program(interpreter)
    if "node_modules" in real.parts:
        yield SharedPath(Path(*real.parts[: real.parts.index("node_modules") + 1]), is_installed=True)
    elif real.parent.name == "bin" and (real.parent.parent / "lib").is_dir():
        yield from _installation(real.parent.parent)
        yield from _editable_projects(real.parent.parent)
    elif is_script:
        yield SharedPath(real.parent)
        if real.suffix.endswith(("js", "ts")):  # Node looks for both in every folder above.
            yield from (SharedPath(folder / "node_modules", is_installed=True) for folder in real.parents)
            yield from (SharedPath(folder / "package.json") for folder in real.parents)


def _interpreter(script: Path) -> Path | None:
    """Return the program that a script's `#!` line names, directly or through `env`."""
    with suppress(OSError), script.open("rb") as file:
        line = os.fsdecode(file.readline(500))
        words = [word for word in line[2:].split() if not word.startswith("-")]
        if line.startswith("#!") and words:
            name = words[1] if Path(words[0]).name == "env" and len(words) > 1 else words[0]
            return Path(found) if (found := shutil.which(name)) else None
    return None


def _installation(prefix: Path) -> Iterator[SharedPath]:
    """Yield the parts of an installation prefix, such as `bin` and `lib`, and those of a venv's base Python.

    Only a conda environment is shared whole, since another prefix may be `~/.local` or a project.
    """
    if (prefix / "conda-meta").is_dir():
        yield SharedPath(prefix, is_installed=True)
    yield from (SharedPath(prefix / part, is_installed=True) for part in _PARTS_OF_A_PREFIX)
    with suppress(OSError):
        for line in (prefix / "pyvenv.cfg").read_text(errors="replace").splitlines():
            key, _, value = line.partition("=")
            base_prefix = Path(value.strip()).parent
            if key.strip() == "home" and base_prefix != prefix:
                yield from _installation(base_prefix)


def _editable_projects(prefix: Path) -> Iterator[SharedPath]:
    """Yield the folders that `pip install --editable` has added to this Python (PEP 610)."""
    for record in prefix.glob("lib/python*/*-packages/*.dist-info/direct_url.json"):
        origin = json.loads(record.read_bytes())
        if origin.get("dir_info", {}).get("editable") and not record.parent.name.startswith("bimode-"):
            yield SharedPath(Path(url2pathname(urlsplit(origin["url"]).path)))
