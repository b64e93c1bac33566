"""Describe a run before it starts: its config, and the versions and hashes that make it comparable."""

import os
import platform
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version

from bimode.runtime import VERSION, chromium
from bimode.runtime.home import Unavailable
from bimode.tasks import Task

from .arms import find_arm
from .config import Experiment
from .record import Key, Manifest


def describe(experiment: Experiment, tasks: Sequence[Task], plan: Sequence[Key] = ()) -> Manifest:
    arms = [find_arm(name, experiment) for name in experiment.arms]
    return Manifest(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        config=experiment.model_dump(mode="json"),
        versions=_versions(),
        briefs={arm.name: arm.brief_hash() for arm in arms},
        tasks={task.name: task.fingerprint() for task in tasks},
        plan=list(plan),
        confounded=[arm.name for arm in arms if arm.confounded],
        cores=os.cpu_count(),
    )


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
