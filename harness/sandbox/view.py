"""Decide which of the machine's files a sandbox can read. All other files are absent from it."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from .programs import SYSTEM, SharedPath, essentials

MAX_LINKS = 40
"""The number of symbolic links that Linux follows in one path."""
_OFTEN_SECRET = (".git", ".ssh", ".aws", ".gnupg", ".netrc", ".npmrc", ".pypirc")


class FileView:
    """A set of rules that share or hide paths. A path without a rule follows the nearest folder above it.

    If one path has two rules, `hide` wins over `share`, and `share` wins over `hide_unless_shared`.
    """

    def __init__(self, look_for: str = "") -> None:
        self.found: list[Path] = []
        """The files named `look_for` that were found in the user's shared folders."""
        self._look_for = look_for
        self.links: dict[Path, str] = {}
        """The symbolic links that lead to shared paths, with their targets."""
        self._shared: set[Path] = set()
        self._installed: set[Path] = set()
        self._private: set[Path] = set()
        self._hidden_unless_shared = {Path("/usr/src"), *_unreadable_settings()}
        self.hide(Path("/"), Path("/tmp"), Path(tempfile.gettempdir()), Path.home())
        self._broad_folders = set(self._private)
        """These are hidden as a whole, but may contain files that an agent rightly needs."""
        self.share(SharedPath(path, is_installed=True) for path in SYSTEM)
        self.share([SharedPath(Path("/var/cache/fontconfig"), is_installed=True)])
        self.share(essentials())

    def share(self, shares: Iterable[SharedPath]) -> None:
        for path, is_installed in shares:
            if not os.path.exists(path):
                continue
            self.links |= _links_to(path.absolute())
            real = path.resolve()
            is_new = real not in self._shared
            self._shared.add(real)
            if is_installed:
                if real not in self._installed:
                    self.hide(*_tasks_installed_in(real))
                self._installed.add(real)
            elif is_new and real.is_dir() and real not in self._private:
                self._search(real)

    def hide(self, *paths: Path) -> None:
        self._private.update(_with_bytecode(paths))

    def hide_unless_shared(self, *paths: Path) -> None:
        """Hide paths that are probably private, unless the agent turns out to need them."""
        self._hidden_unless_shared.update(_with_bytecode(paths))

    def can_share(self, path: Path) -> bool:
        """Return whether we may suggest sharing this path. Runs, suites and tasks are never suggested."""
        real = path.resolve()
        return real not in self._private and not any(
            map(real.is_relative_to, self._private - self._broad_folders)
        )

    def is_installed(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(folder) for folder in self._installed)

    def rules(self) -> dict[Path, bool]:
        """Return, for each existing path that has a rule, whether the sandbox can read it."""
        rules = dict.fromkeys(self._hidden_unless_shared, False)
        rules |= dict.fromkeys(self._shared, True)
        rules |= dict.fromkeys(self._private, False)
        return {path: readable for path, readable in rules.items() if os.path.exists(path)}

    def shows(self, path: Path) -> bool:
        return is_readable(path.resolve(), self.rules())

    def _search(self, root: Path) -> None:
        """Hide the runs, tasks, history, keys and sockets that lie in one of the user's folders."""
        waiting = [root]
        while waiting:
            folder, entries = waiting.pop(), []
            with suppress(OSError):
                entries = list(os.scandir(folder))
            names = {entry.name for entry in entries}
            if _holds_episodes(names) or folder.parts[-2:] == ("bimode", "tasks"):
                self.hide(folder)
            elif "pyvenv.cfg" in names and folder != root:
                self.hide(*_tasks_installed_in(folder))
            else:
                waiting += self._folders_among(entries)

    def _folders_among(self, entries: list[os.DirEntry[str]]) -> Iterator[Path]:
        """Hide the private entries, and yield the subfolders that still have to be searched."""
        for entry in entries:
            path = Path(entry.path)
            if entry.is_symlink() or path in self._private or entry.name == "node_modules":
                continue
            if entry.name in _OFTEN_SECRET or entry.name.startswith(".env"):
                self.hide_unless_shared(path)
            elif entry.is_dir():
                yield path
            elif not entry.is_file():  # A socket takes connections even on a read-only mount.
                self.hide_unless_shared(path)
            elif entry.name == self._look_for:
                self.found.append(path)


def is_readable(path: Path, rules: dict[Path, bool]) -> bool:
    return next((rules[each] for each in (path, *path.parents) if each in rules), False)


def _holds_episodes(names: set[str]) -> bool:
    """Return whether a folder with these entries holds a run or a report."""
    marks = ({"manifest.json", "episodes"}, {"manifest.json", ".workers"}, {"report.html", "episodes.csv"})
    return any(mark <= names for mark in marks)


def _tasks_installed_in(folder: Path) -> Iterator[Path]:
    """Yield each installed copy of bimode's tasks under a site-packages, a `lib` or a prefix."""
    yield from folder.glob("bimode/tasks")
    for lib in ("", "lib/", "local/lib/"):
        yield from folder.glob(f"{lib}python*/*-packages/bimode/tasks")


def _with_bytecode(paths: Iterable[Path]) -> Iterator[Path]:
    for path in map(Path.resolve, paths):
        yield path
        if path.suffix == ".py":
            yield path.with_name("__pycache__")


def _links_to(path: Path) -> dict[Path, str]:
    """Return each symbolic link that is followed on the way to `path`, with its target."""
    links: dict[Path, str] = {}
    here, ahead = Path("/"), list(path.parts[1:])
    while ahead and len(links) < MAX_LINKS:
        step = Path(os.path.normpath(here / ahead.pop(0)))
        if step.is_symlink():
            links[step] = os.readlink(step)
            ahead = [*Path(links[step]).parts, *ahead]
        else:
            here = step
    return links


@cache
def _unreadable_settings() -> list[Path]:
    """Return the files in /etc that are not world-readable.

    Root could read them in a sandbox, so they are hidden.
    """
    found = []
    for folder, folders, files in os.walk("/etc"):
        for name in [*folders, *files]:
            with suppress(OSError):
                if not os.lstat(os.path.join(folder, name)).st_mode & stat.S_IROTH:
                    found.append(Path(folder, name))
    return found
