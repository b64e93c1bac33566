"""Write files so that a crash loses nothing, and read a file while another program is writing it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bimode.base.errors import BimodeError


@contextmanager
def _write_and_sync(path: Path, mode: str, target: Path) -> Iterator[IO[bytes]]:
    """Open `path` for writing. On leaving, flush it to disk and rename it to `target`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        path.replace(target)
    except OSError as error:
        if path != target and path.exists():
            path.unlink()
        raise BimodeError(f"Cannot write {target}: {error.strerror}. Earlier files are intact.") from error


def write_atomically(path: Path, data: str | bytes) -> None:
    """Replace `path` so that a crash or a full disk leaves the old content or the new, never a part."""
    with _write_and_sync(path.with_name(f".{path.name}.{os.getpid()}.tmp"), "wb", path) as file:
        file.write(data.encode(errors="replace") if isinstance(data, str) else data)


def append_durably(path: Path, text: str) -> None:
    with _write_and_sync(path, "ab", path) as file:
        file.write(text.encode())


class Tail:
    """Reads the new lines of a file that another program is still writing."""

    def __init__(self, path: Path, opener: Callable[[str, int], int] | None = None) -> None:
        self._path, self._opener, self._offset = path, opener, 0

    def new_lines(self, ended: bool = False) -> list[str]:
        """Return the lines added since the last call.

        An unfinished last line waits until the writer has `ended`.
        """
        try:
            with open(self._path, "rb", opener=self._opener) as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            return []
        whole = data if ended else data[: data.rfind(b"\n") + 1]
        self._offset += len(whole)
        return [line for line in whole.decode("utf-8-sig", "replace").split("\n") if line.strip()]
