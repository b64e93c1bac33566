"""Pack a suite's files for a Ray node that does not share our disk, and unpack them there."""

import io
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from zipfile import ZipFile

from bimode.base.errors import UsageError
from bimode.tasks.odysseys import load_odysseys
from bimode.tasks.suites import is_task_list

from ..experiment import SUITE_SUFFIXES

MAX_BYTES = 100 * 2**20
BYTES_PER_ENTRY = 512
"""What each file counts for beyond its size, so that the limit also bounds the number of files."""


def pack_suite(suite: str, task_names: Collection[str]) -> bytes | None:
    """Return a suite file as a zip archive, or None if the suite is a name or a folder, which is not sent."""
    if not suite.lower().endswith(SUITE_SUFFIXES):
        return None
    path, packed, size = Path(suite).absolute(), io.BytesIO(), 0
    needed = _files_of_tasks(path, task_names) if is_task_list(path) else _beside(path)
    with ZipFile(packed, "w", strict_timestamps=False) as archive:
        for file in dict.fromkeys([path, *needed]):
            size += file.stat().st_size + BYTES_PER_ENTRY
            if size > MAX_BYTES:
                advice = (
                    "Choose fewer tasks." if is_task_list(path) else "Give the suite a folder of its own."
                )
                raise UsageError(
                    f"--ray sends the suite's files to each node, and those in {path.parent} come to more "
                    f"than {MAX_BYTES // 2**20} MiB. {advice}"
                )
            archive.write(file, file.relative_to(path.parent))
    return packed.getvalue()


def _files_of_tasks(task_list: Path, names: Collection[str]) -> Iterator[Path]:
    """Yield the attachments and logins of the named tasks, so that no other login leaves this machine."""
    for task in load_odysseys(task_list):
        if task.name in names:
            yield from task.files_beside_list()


def _beside(suite: Path) -> Iterator[Path]:
    """Yield the files in the suite's folder, except run folders and hidden files, which may hold keys."""
    for folder, folders, names in os.walk(suite.parent):
        folders[:] = [f for f in folders if f[0] != "." and not Path(folder, f, ".workers").exists()]
        yield from (file for name in names if name[0] != "." and (file := Path(folder, name)).is_file())


def unpack_suite(packed: bytes, suite: str, folder: Path) -> str:
    """Extract the archive into `folder`, and return the suite file's path there."""
    with ZipFile(io.BytesIO(packed)) as archive:
        for entry in archive.infolist():
            # The suite's scripts must stay executable, and `extract` does not restore permissions.
            unix_mode = entry.external_attr >> 16
            os.chmod(archive.extract(entry, folder), unix_mode & 0o777)
    return str(folder / Path(suite).name)
