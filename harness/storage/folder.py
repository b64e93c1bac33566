"""A run folder on disk: its manifest, a file for each episode, and the events of those still running."""

import fcntl
import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from bimode.base.errors import UsageError
from bimode.base.validation import first_problem

from ..record import FORMAT, Episode, Event, Key, Manifest, from_events
from .files import append_durably, write_atomically
from .upgrade import recorded_repeats, upgraded

Record = TypeVar("Record", bound=BaseModel)

_CONTENTS: tuple[str, ...] = ("episodes", "attempts", "partial", "figures", "episodes.csv", "report.html")
_CONTENTS += ("summary.json", "summary.md", "gate.json", "gate.md")


@contextmanager
def _reading(path: Path, kind: type[BaseModel]) -> Iterator[None]:
    """Turn any failure to read `path` into a UsageError that names the file."""
    try:
        yield
    except ValidationError as error:
        raise UsageError(f"{path} is damaged: {first_problem(error, kind)}") from error
    except (OSError, ValueError, AttributeError, RecursionError) as error:
        raise UsageError(f"{path} is damaged: {error}") from error


def read_record(path: Path, kind: type[Record]) -> Record:
    with _reading(path, kind):
        raw = path.read_bytes()
        data = json.loads(raw)
        if b"\\ud" in raw:  # A lone surrogate parses, but could not be written back. This raises on one.
            json.dumps(data, ensure_ascii=False).encode()
        version = data.get("format") if isinstance(data, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise UsageError(f"{path} has format {version}; this bimode reads up to {FORMAT}. Upgrade it.")
        return kind.model_validate(data)


def file_stem(key: Key) -> str:
    """Return the episode's file name, without a suffix.

    It is readable, safe on every file system, and unique to the key.
    """
    seed = "" if key.seed is None else f"s{key.seed}"
    words = [word for word in (key.task, seed, f"r{key.repeat}", key.arm, key.player) if word]
    safe = [re.sub(r"[^a-z0-9-]", "-", word.lower())[:60] for word in words]
    if safe != words:
        safe.append(hashlib.sha256(repr(tuple(key)).encode()).hexdigest()[:8])
    return "_".join(safe)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def exists(self) -> bool:
        return (self.path / "manifest.json").is_file()

    def refuse_to_overwrite(self) -> None:
        """Raise UsageError if a new run here would overwrite files that are already in the folder."""
        if taken := [name for name in _CONTENTS if (self.path / name).exists()]:
            raise UsageError(f"{self.path} has {taken[0]} but no manifest.json. Choose another --out.")

    def manifest(self) -> Manifest:
        if not self.exists():
            raise UsageError(f"{self.path} is not a run folder: it has no manifest.json.")
        return read_record(self.path / "manifest.json", Manifest)

    def write_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.path / "manifest.json", manifest.model_dump_json(indent=1))

    def episode_path(self, key: Key) -> Path:
        return self.path / "episodes" / f"{file_stem(key)}.json"

    def write_episode(self, episode: Episode) -> None:
        write_atomically(self.episode_path(episode.key), episode.model_dump_json(indent=1))

    def episode(self, key: Key) -> Episode:
        return self._read_episode(self.episode_path(key))

    def _read_episode(self, path: Path) -> Episode:
        episode = read_record(path, Episode)
        # The first release did not store which recording a replay plays.
        if episode.agent == "replay" and episode.replay_of is None and self._recorded_repeats:
            episode.replay_of = (episode.repeat - 1) % self._recorded_repeats + 1
        return episode

    @cached_property
    def _recorded_repeats(self) -> int | None:
        return recorded_repeats(self.manifest()) if self.exists() else None

    def add_episode(self, episode: Episode) -> None:
        """Store the episode without replacing another, raising its repeat number until the name is free."""
        while self.episode_path(episode.key).exists():
            episode.repeat += 1
        self.write_episode(episode)

    @contextmanager
    def locked(self, name: str = ".lock", wait: bool = True) -> Iterator[int]:
        """Hold an exclusive lock on the folder.

        Yields the lock's descriptor, which a child process can inherit.
        """
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = (self.path / name).open("a")
        except OSError as error:
            raise UsageError(f"Cannot use {self.path}: {error.strerror}. Choose another --out.") from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                advice = "Wait for it, or choose another --out."
                raise UsageError(f"Another run is writing {self.path}. {advice}") from None
            yield lock.fileno()

    def partial_path(self, key: Key) -> Path:
        return self.path / "partial" / f"{file_stem(key)}.jsonl"

    def append_events(self, key: Key, events: Sequence[Event]) -> None:
        """Append one step's events as a single line, so that a crash never leaves half a step."""
        append_durably(self.partial_path(key), json.dumps(events) + "\n")

    def partial(self, key: Key) -> Episode | None:
        """Rebuild an unfinished episode from its saved events. Returns None if there are none."""
        path = self.partial_path(key)
        with _reading(path, Episode), suppress(FileNotFoundError):
            data = path.read_bytes()
            if data.startswith(b"{"):  # The first release saved the whole episode again at each step.
                return from_events([json.loads(data)])
            events = [event for line in data.split(b"\n")[:-1] for event in json.loads(line)]
            return from_events(events) if events else None
        return None

    def supersede(self, key: Key) -> None:
        """Move an episode to `attempts/`, so that it can be played again."""
        attempts = self.path / "attempts"
        attempts.mkdir(exist_ok=True)
        names = (attempts / f"{file_stem(key)}.{number}.json" for number in itertools.count(1))
        self.episode_path(key).rename(next(name for name in names if not name.exists()))

    def episodes(self, on_damage: Callable[[str], None]) -> Iterator[Episode]:
        """Yield each stored episode. A damaged file is reported to `on_damage` and skipped."""
        return self._read_all("episodes", on_damage)

    def superseded(self, on_damage: Callable[[str], None]) -> Iterator[Episode]:
        """Yield the attempts that ended in an error and were rerun.

        They are not scored, but they cost money.
        """
        return self._read_all("attempts", on_damage)

    def rewrite_episodes(self, change: Callable[[Episode], bool]) -> None:
        """Call `change` on every episode and attempt, and save those for which it returns True."""
        for path in [*self.path.glob("episodes/[!.]*.json"), *self.path.glob("attempts/[!.]*.json")]:
            with suppress(UsageError):  # A damaged file is named when the folder is read.
                if change(episode := read_record(path, Episode)):
                    write_atomically(path, episode.model_dump_json(indent=1))

    def _read_all(self, folder: str, on_damage: Callable[[str], None]) -> Iterator[Episode]:
        config = self.manifest().config if self.exists() else {}
        for path in sorted((self.path / folder).glob("[!.]*.json")):
            try:
                yield upgraded(self._read_episode(path), config)
            except UsageError as error:
                on_damage(str(error))
