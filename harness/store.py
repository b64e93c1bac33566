"""A run folder on disk: its manifest and one file an episode."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from .errors import BimodeError, UsageError
from .record import FORMAT, Episode, Key, Manifest

Record = TypeVar("Record", bound=BaseModel)


def write_atomically(path: Path, data: str | bytes) -> None:
    """Replace `path` so that a crash or a full disk leaves the old content or the new, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(data.encode(errors="replace") if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise BimodeError(f"Cannot write {path}: {error.strerror}. Earlier files are intact.") from error


def read_record(path: Path, kind: type[Record]) -> Record:
    try:
        data = json.loads(path.read_bytes())
        version = data.get("format") if isinstance(data, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise UsageError(f"{path} has format {version}; this bimode reads up to {FORMAT}. Upgrade it.")
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} is damaged: {error}") from error


def file_stem(key: Key) -> str:
    """A readable name that is safe on every file system, and distinct for distinct keys."""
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

    def supersede(self, key: Key) -> None:
        """Move an episode aside so that it can be played again."""
        attempts = self.path / "attempts"
        attempts.mkdir(exist_ok=True)
        names = (attempts / f"{file_stem(key)}.{number}.json" for number in itertools.count(1))
        self.episode_path(key).rename(next(name for name in names if not name.exists()))

    def episodes(self, on_damage: Callable[[str], None]) -> Iterator[Episode]:
        """Each episode in turn. A damaged file is named to `on_damage`, and the rest still open."""
        return self._read_all("episodes", on_damage)

    def superseded(self, on_damage: Callable[[str], None]) -> Iterator[Episode]:
        """Attempts that ended in an error and were rerun. They are not scored, but their cost was paid."""
        return self._read_all("attempts", on_damage)

    def _read_all(self, folder: str, on_damage: Callable[[str], None]) -> Iterator[Episode]:
        for path in sorted((self.path / folder).glob("[!.]*.json")):
            try:
                yield read_record(path, Episode)
            except UsageError as error:
                on_damage(str(error))
