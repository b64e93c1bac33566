"""The books of a run in progress: what is finished, what was spent, and what a crash left behind.

A key has a partial file only while it has no episode file. So a partial file beside an episode file is
one that a crash kept from being deleted, and every attempt is counted once.
"""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..counting import count
from ..errors import BimodeError, UsageError
from ..record import Episode, ErrorKind, Key, Manifest
from ..store import RunFolder, file_stem, read_record, write_atomically
from .spending import Spending

_OURS = ("episodes", "attempts", "partial", "episodes.csv", "summary.json", "summary.md", "report.html")


@contextmanager
def claim(path: Path) -> Iterator[int]:
    """Be the folder's only writer. Yields a descriptor for workers to hold until they have cleaned up."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock, workers = (path / ".lock").open("a"), (path / ".workers").open("a")
    except OSError as error:
        raise UsageError(f"Cannot use {path} for the run: {error.strerror}. Choose another --out.") from error
    with lock, workers:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another run is writing {path}. Wait for it, or choose another --out."
            ) from None
        # A killed run's workers may still be tearing a task down, which must not meet our set-up.
        fcntl.flock(workers, fcntl.LOCK_EX)
        yield workers.fileno()


class Ledger:
    """Keeps counts and keys, never transcripts."""

    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self.folder = RunFolder(path)
        self.spending = Spending()
        self.finished: set[Key] = set()
        self.errors: dict[Key, str] = {}
        self.failed = 0
        self._say = say

    def earlier(self, manifest: Manifest) -> Manifest | None:
        """The manifest of the run that this one resumes. Refuses a folder that holds anything else."""
        path = self.folder.path
        if not self.folder.exists():
            if taken := [name for name in _OURS if (path / name).exists()]:
                raise UsageError(f"{path} has {taken[0]} but no manifest.json. Choose another --out.")
            return None
        before = self.folder.manifest()
        if not any(path.glob("*/*.json")):  # Nothing was played, as after a mistyped model's name.
            return None
        if not before.plan:
            raise UsageError(f"{path} holds imported or relayed episodes, not a plan. Choose another --out.")
        if differences := list(_differences(before, manifest)):
            lines = "".join(f"\n  {line}" for line in differences[:20])
            raise UsageError(
                f"{path} holds a different experiment:{lines}\n"
                "Restore that to resume it, or choose another --out."
            )
        return before

    def read(self) -> None:
        """Take stock of the folder without changing it."""
        for episode in self.folder.episodes(self._say):
            self._enter(episode)
        for attempt in self.folder.superseded(self._say):
            self.spending.add(attempt)

    def open(self, manifest: Manifest) -> None:
        """Begin or resume. The caller has claimed the folder."""
        if before := self.earlier(manifest):
            for name, now in manifest.versions.items():
                if (was := before.versions.get(name, now)) != now:
                    self._say(f"The run was begun with {name} {was}, and goes on with {now}.")
            manifest = before.model_copy(update={"jobs": max(before.jobs, manifest.jobs)})
        for draft in self.folder.path.glob("*/.*.json.*.tmp"):
            draft.unlink()
        self.folder.write_manifest(manifest)
        self.read()
        for key in manifest.plan:
            if key not in self.finished and key not in self.errors:
                self._recover(key)
            self._partial(key).unlink(missing_ok=True)

    def _recover(self, key: Key) -> None:
        if (path := self.folder.episode_path(key)).exists():
            aside = path.rename(path.with_suffix(f".{path.stat().st_mtime_ns}.damaged"))
            self._say(f"{path} is kept as {aside.name}, and its episode is played again.")
        if self._partial(key).exists():
            self.abandon(key, "interrupted", "The run was killed during this episode.")

    def _partial(self, key: Key) -> Path:
        return self.folder.path / "partial" / f"{file_stem(key)}.json"

    def _enter(self, episode: Episode) -> None:
        self.spending.add(episode)
        if episode.status == "error":
            self.errors[episode.key] = episode.reason
        else:
            self.finished.add(episode.key)
            self.failed += episode.success == 0

    def begin(self, key: Key) -> None:
        if key in self.errors:
            try:
                self.folder.supersede(key)
            except OSError as error:
                raise BimodeError(
                    f"Cannot write in {self.folder.path}: {error.strerror}. Earlier files are intact."
                ) from error
            del self.errors[key]

    def note(self, partial: Episode) -> None:
        write_atomically(self._partial(partial.key), partial.model_dump_json())
        self.spending.note(partial)

    def finish(self, episode: Episode) -> None:
        self.folder.write_episode(episode)
        self._enter(episode)
        self._partial(episode.key).unlink(missing_ok=True)

    def abandon(self, key: Key, kind: ErrorKind, reason: str, blank: Episode | None = None) -> Episode | None:
        """Store an unfinished episode as an error, with its cost. `blank` stands in if it took no step."""
        episode = blank
        if self._partial(key).exists():
            try:
                episode = read_record(self._partial(key), Episode)
            except UsageError as error:
                self._say(f"{error}\nWhat that attempt cost is not counted.")
        if episode:
            episode.status, episode.error_kind, episode.reason = "error", kind, reason
            count(episode, journalled=False)
            self.finish(episode)
        return episode


def _differences(before: Manifest, now: Manifest) -> Iterator[str]:
    changes = list(_changes("", before.config, now.config))
    yield from changes
    for what, old, new in (("task", before.tasks, now.tasks), ("the brief of", before.briefs, now.briefs)):
        yield from (f"{what} {name} has changed" for name in old if new.get(name, old[name]) != old[name])
    if not changes and (odd := set(before.plan) ^ set(now.plan)):
        names = ", ".join(sorted({key.task for key in odd}))
        yield f"the suite or the recordings now give other episodes of: {names}"


def _changes(place: str, was: Any, now: Any) -> Iterator[str]:
    if place == "players" and len(was) == len(now):
        for index, (old, new) in enumerate(zip(was, now, strict=True)):
            yield from _changes(f"players[{index + 1}]" if len(was) > 1 else "", old, new)
    elif isinstance(was, dict) and isinstance(now, dict):
        for key in was | now:
            yield from _changes(f"{place}.{key}".lstrip("."), was.get(key), now.get(key))
    elif was != now:
        yield f"{place} was {_shown(was)}, and is now {_shown(now)}"


def _shown(value: Any) -> str:
    text = "not set" if value in (None, []) else repr(value)
    return text if len(text) <= 200 else f"{text[:100]} ... {text[-100:]}"
