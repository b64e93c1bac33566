"""Connect to the daemon, and start it first if it is not running.

Every heredoc call imports this module, so it imports as little as it can.
"""

import _socket  # `socket` imports `enum` and `selectors`, which take longer than the call itself.
import os

from . import VERSION, wire
from .home import Home, Unavailable, check_private
from .wire import Message

GREETING_TIMEOUT_S = 15.0


class Client:
    """A blocking connection to the daemon. The constructor connects and reads the daemon's version."""

    def __init__(self, home: Home) -> None:
        check_private(home.sockets)
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            self._socket.settimeout(GREETING_TIMEOUT_S)
            self._socket.connect(home.socket)
            self.version: str = self.receive(GREETING_TIMEOUT_S)["version"]
        except BaseException:
            self.close()
            raise

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, message: Message) -> None:
        self._socket.sendall(wire.encode(message))

    def receive(self, timeout: float | None) -> Message:
        """Return the daemon's next message.

        Raises EOFError or OSError if the daemon has gone, and TimeoutError if it sends nothing in time.
        """
        self._socket.settimeout(timeout)
        length = wire.body_length(self._read_exactly(wire.HEADER_BYTES))
        return wire.decode(self._read_exactly(length))

    def _read_exactly(self, count: int) -> bytes:
        pieces = []
        while count:
            piece = self._socket.recv(count)
            if not piece:
                raise EOFError("the daemon closed the connection")
            pieces.append(piece)
            count -= len(piece)
        return b"".join(pieces)


def connect(home: Home, env: dict[str, str] | None = None) -> Client:
    """Connect to the daemon of `home`. If none is running, or it hangs, start a new one with `env`."""
    try:
        client = Client(home)
    except (OSError, EOFError) as error:
        from . import lifecycle

        if isinstance(error, TimeoutError):
            lifecycle.kill(home)
        client = lifecycle.start(home, env, Client)
    if client.version != VERSION:
        client.close()
        raise Unavailable(
            f"The running daemon is version {client.version} and this command is {VERSION}. "
            "Run `bimode-browser stop`, which closes its tabs, and try again."
        )
    return client


def ask(home: Home, request: Message, env: dict[str, str] | None = None, timeout: float = 90) -> Message:
    """Send the daemon one request that runs no code, such as `status`, and return the reply."""
    failure: Exception | None = None
    for _attempt in range(2):  # A daemon that is shutting down still accepts a connection, so retry once.
        client = connect(home, env)
        try:
            client.send(request)
            reply = client.receive(timeout)
        except (OSError, EOFError) as error:
            failure = error
            continue
        finally:
            client.close()
        if reply.get("status") == "unavailable":
            raise Unavailable(reply["reason"])
        return reply
    raise Unavailable(f"The daemon did not answer ({failure}). Its log is {home.file('log')}.")


def caller() -> Message:
    """Return the fields of a request that make the code run as if this process had started it."""
    umask = os.umask(0o077)
    os.umask(umask)
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        raise Unavailable("The current directory no longer exists. Change to one that does.") from None
    env = dict(os.environ)
    return {"cwd": cwd, "env": env, "umask": umask, "space": initial_space(env)}


def initial_space(env: dict[str, str]) -> str:
    """Return the name of the space that a call with this environment starts in."""
    return env.get("BIMODE_SPACE") or "default"
