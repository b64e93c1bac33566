"""Describe a run before it starts: its config, and the versions and hashes that make it comparable."""

import fcntl
import os
import platform
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bimode.runtime import VERSION, chromium
from bimode.runtime.home import Unavailable
from bimode.tasks import Task

from .arms import find_arm
from .config import Experiment
from .errors import UsageError
from .placeholders import Placeholders
from .record import Episode, Key, Manifest
from .store import RunFolder, read_record


def describe(experiment: Experiment, tasks: Sequence[Task], plan: Sequence[Key] = ()) -> Manifest:
    arms = [find_arm(name, experiment) for name in experiment.arms]
    return Manifest(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        config=_config(experiment),
        versions=_versions(),
        briefs={arm.name: arm.brief_hash() for arm in arms},
        tasks={task.name: task.fingerprint() for task in tasks},
        plan=list(plan),
        confounded=[arm.name for arm in arms if arm.confounded],
        cores=os.cpu_count(),
    )


def _config(experiment: Experiment) -> dict[str, Any]:
    return Placeholders(None, {}, {}).hide(experiment.model_dump(mode="json"))


def _versions() -> dict[str, str]:
    versions = {
        "bimode": VERSION,
        "playwright": version("playwright"),
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
    }
    with suppress(Unavailable, OSError, subprocess.SubprocessError):
        said = subprocess.run([chromium.find(), "--version"], capture_output=True, text=True, timeout=20)
        versions["chromium"] = said.stdout.strip()
    return versions


def check_can_grow(path: Path, experiment: Experiment, task: Task, key: Key) -> None:
    """Refuse to add an episode to a folder where it could not be compared with the others."""
    folder = RunFolder(path)
    if not folder.exists():
        return
    manifest, arm = folder.manifest(), find_arm(experiment.arms[0], experiment)
    if manifest.plan:
        if key not in manifest.plan or manifest.config.get("players") != _config(experiment)["players"]:
            raise UsageError(f"The plan in {path} has no such episode for this model. Choose another --out.")
        stored = folder.episode_path(key)
        if stored.exists() and read_record(stored, Episode).status != "error":
            raise UsageError(f"That episode has been played: {stored}. A planned one is played once.")
    if manifest.tasks.get(task.name, task.fingerprint()) != task.fingerprint():
        raise UsageError(f"Task {task.name} has changed since {path} was begun. Choose another --out.")
    if manifest.briefs.get(arm.name, arm.brief_hash()) != arm.brief_hash():
        raise UsageError(f"The brief of {arm.name} has changed since {path} was begun. Choose another --out.")


def add_to_run(path: Path, episode: Episode, experiment: Experiment, task: Task) -> None:
    """Store an episode in a folder that grows one at a time. One that is there already is never lost."""
    folder, new = RunFolder(path), describe(experiment, [task])
    path.mkdir(parents=True, exist_ok=True)
    with (path / ".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        manifest = folder.manifest() if folder.exists() else new
        manifest.tasks |= new.tasks
        manifest.briefs |= new.briefs
        manifest.confounded = sorted({*manifest.confounded, *new.confounded})
        if not manifest.plan:
            manifest.config |= {"tasks": sorted(manifest.tasks), "arms": sorted(manifest.briefs)}
        folder.write_manifest(manifest)
        while (taken := folder.episode_path(episode.key)).exists():
            if read_record(taken, Episode).status == "error":
                folder.supersede(episode.key)
            else:
                episode.repeat += 1
        folder.write_episode(episode)
