"""Where a daemon keeps its socket and state. On the heredoc path, so it imports almost nothing."""

import os

# A socket's path may have about 100 bytes, and Chromium adds up to 50 to the folder that it is given.
_LONGEST_SOCKET_FOLDER = 52


class Unavailable(Exception):
    """There is no runtime to be had. The message says why."""


class Home:
    """The folder named by BIMODE_HOME. One daemon serves it."""

    def __init__(self, path: str | None = None) -> None:
        chosen = path or os.environ.get("BIMODE_HOME") or "~/.cache/bimode"
        self.path = os.path.abspath(os.path.expanduser(chosen))
        self.state = os.path.join(self.path, "daemon")
        self.sockets = self.state
        if len(os.fsencode(self.state)) > _LONGEST_SOCKET_FOLDER:
            import hashlib

            digest = hashlib.sha256(os.fsencode(os.path.realpath(self.path))).hexdigest()[:16]
            self.sockets = f"/tmp/bimode-{os.getuid()}-{digest}"
        self.socket = os.path.join(self.sockets, "socket")

    def file(self, name: str) -> str:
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
    """Whoever can reach the socket can run code as this user, and is sent this user's environment."""
    status = os.lstat(folder)
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise Unavailable(f"{folder} must belong to you and have mode 700. Mend it, or set BIMODE_HOME.")


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no")
