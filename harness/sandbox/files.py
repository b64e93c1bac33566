"""Open and copy an agent's files, without following a link that it may have put in a file's place."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path


def open_below(root: Path, path: str | Path, flags: int) -> int:
    """Open a regular file without following any link below `root`, and return its descriptor.

    With `root` bound, this is an `opener` for `open`. A link, a special file or a file that may not be opened
    raises FileNotFoundError.
    """
    *folders, name = Path(path).relative_to(root).parts
    opened = [os.open(root, os.O_RDONLY | os.O_DIRECTORY)]
    try:
        for folder in folders:
            opened.append(os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=opened[-1]))
        # Without O_NONBLOCK, a named pipe would block this call.
        opened.append(os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=opened[-1]))
        if stat.S_ISREG(os.fstat(opened[-1]).st_mode):
            return opened.pop()
    except OSError as error:
        if error.errno not in (errno.ELOOP, errno.ENOTDIR, errno.ENXIO, errno.EACCES, errno.EISDIR):
            raise
    finally:
        for descriptor in opened:
            os.close(descriptor)
    raise FileNotFoundError(errno.ENOENT, "No such regular file", str(path))


def copy_regular_files(source: Path, target: Path) -> None:
    """Copy a folder without its links and special files. It uses hard links, so large files are cheap."""
    for folder, _, names, descriptor in os.fwalk(source):
        copies = target / Path(folder).relative_to(source)
        copies.mkdir(parents=True, exist_ok=True)
        for name in names if os.access(folder, os.X_OK) else ():
            with suppress(FileNotFoundError):
                os.link(name, copies / name, src_dir_fd=descriptor, follow_symlinks=False)
                if not stat.S_ISREG((copies / name).lstat().st_mode):
                    (copies / name).unlink()
