"""Locate the folders in which a daemon keeps its socket and its state.

Every heredoc call imports this module, so it imports almost nothing.
"""

import os

# A socket's path may have about 100 bytes, and Chromium adds up to 50 to the folder that it is given.
_MAX_SOCKET_FOLDER_BYTES = 52


class Unavailable(Exception):
    """The daemon or the browser cannot be started or reached. The message says why."""


class Home:
    """The folder named by BIMODE_HOME, and the paths inside it. Each home has at most one daemon."""

    def __init__(self, path: str | None = None) -> None:
        chosen = path or os.environ.get("BIMODE_HOME") or "~/.cache/bimode"
        self.path = os.path.abspath(os.path.expanduser(chosen))
        self.state = os.path.join(self.path, "daemon")
        self.sockets = self.state
        if len(os.fsencode(self.state)) > _MAX_SOCKET_FOLDER_BYTES:
            import hashlib

            digest = hashlib.sha256(os.fsencode(os.path.realpath(self.path))).hexdigest()[:16]
            self.sockets = f"/tmp/bimode-{os.getuid()}-{digest}"
        self.socket = os.path.join(self.sockets, "socket")
        self.open_spaces_file = self.file("open.json")
        """Lists the open spaces, so that a daemon that starts after a crash can say which were lost."""

    def file(self, name: str) -> str:
        """Return the path of a file in the daemon's state folder."""
        return os.path.join(self.state, name)

    def create(self) -> None:
        try:
            for folder in (self.path, self.state, self.sockets):
                os.makedirs(folder, mode=0o700, exist_ok=True)
        except OSError as error:
            raise Unavailable(f"Cannot create {folder}: {error.strerror}. Set BIMODE_HOME.") from error
        check_private(self.state)
        check_private(self.sockets)


def check_private(folder: str) -> None:
    """Raise Unavailable unless only the current user can access the folder.

    Anyone who can reach the daemon's socket can run code as this user, and anyone who can replace the socket
    is sent this user's environment.
    """
    status = os.lstat(folder)
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise Unavailable(f"{folder} must belong to you and have mode 700. Fix that, or set BIMODE_HOME.")


def is_set(variable: str) -> bool:
    """Return whether an environment variable that acts as a flag is switched on."""
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no")
