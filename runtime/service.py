"""Handle the requests that clients send to the daemon, once the browser has started."""

import asyncio
import json
import os
from contextlib import suppress
from pathlib import Path

from playwright.async_api import Browser, Error

from . import VERSION, chromium, images, profile
from .api_error import ApiError
from .client_connection import ClientConnection
from .executor import EXECUTORS
from .home import Home
from .namespace import Namespace
from .rules import Rules
from .spaces import Spaces
from .wire import Message
from .workers import WorkerPool


class DaemonService:
    def __init__(self, home: Home, browser: Browser, endpoint: str, pool: WorkerPool, rules: Rules) -> None:
        self._browser = browser
        self._endpoint = endpoint
        self._pool = pool
        self._rules = rules
        open_spaces_file = Path(home.open_spaces_file)
        self._restart_notice = _describe_lost_spaces(open_spaces_file)
        """A message for the first round, if the previous daemon ended with spaces still open."""
        self._spaces = Spaces(browser, rules, open_spaces_file, images.folder_of(home))
        self._namespaces: dict[ClientConnection, Namespace] = {}
        self._shared_namespace: Namespace | None = None
        """The namespace that all heredocs use when the rules say to keep their variables."""

    async def handle(self, connection: ClientConnection, request: Message) -> Message:
        """Carry out one request and return the reply. Raises ConnectionError if the browser has gone."""
        try:
            match request["op"]:
                case "open":
                    return self._refusal(request) or {"status": "ok"}
                case "run":
                    return self._refusal(request) or {"status": await self._run(connection, request)}
                case "complete" | "is_whole":
                    value = await self._namespace(connection, request).query(request["op"], request["text"])
                    return {"status": "ok", "value": value}
                case "unfinished":
                    self._namespace(connection, request).note_unfinished(request, self._rules.journal)
                    return {"status": "ok"}
                case "warm":
                    default_space = await self._spaces.get("default")
                    await default_space.current()  # This opens the first tab.
                    await asyncio.shield(self._pool.warm(self._rules.language))
                    return self._status()
                case "final_state":
                    await self._close_namespaces()
                    return self._status() | await self._spaces.final_state(request["secrets"])
                case _:
                    return self._status()
        except ApiError as error:
            return {"status": "refused", "reason": str(error)}
        except (Error, OSError) as error:
            if not self._browser.is_connected():
                raise ConnectionError("The browser has gone.") from error
            return {"status": "unavailable", "reason": str(error)}

    def interrupt(self, connection: ClientConnection) -> None:
        if namespace := self._namespaces.get(connection):
            namespace.stop("interrupted")

    def release(self, connection: ClientConnection) -> None:
        """Close the namespace of a client that has disconnected, unless that namespace is shared."""
        namespace = self._namespaces.pop(connection, None)
        if namespace and namespace is not self._shared_namespace:
            namespace.close()

    def _refusal(self, request: Message) -> Message | None:
        reason = self._rules.refusal(request["front_end"], request["language"], request.get("tty", False))
        return {"status": "refused", "reason": reason} if reason else None

    def _namespace(self, connection: ClientConnection, request: Message) -> Namespace:
        """Return the client's namespace, and create it on the client's first request."""
        if connection not in self._namespaces:
            if request["language"] not in EXECUTORS:
                raise ApiError(f"There is no executor for {request['language']}.")
            namespace = Namespace(self._pool, self._spaces, request["language"], request["space"])
            if self._rules.keep_variables and request["front_end"] == "heredoc":
                if self._shared_namespace is None:
                    self._shared_namespace = namespace
                namespace = self._shared_namespace
            self._namespaces[connection] = namespace
        return self._namespaces[connection]

    async def _run(self, connection: ClientConnection, request: Message) -> str:
        namespace = self._namespace(connection, request)
        async with namespace.round_lock:
            if connection.closed:
                return "interrupted"
            namespace.sink = connection.output
            if self._restart_notice:
                namespace.notify(self._restart_notice)
                self._restart_notice = None
            return await namespace.run(request, self._rules.journal)

    async def _close_namespaces(self) -> None:
        """Interrupt and close every namespace, so that no code can change the tabs any more."""
        for connection, namespace in list(self._namespaces.items()):
            namespace.stop("interrupted")
            async with namespace.round_lock:
                self.release(connection)
        if self._shared_namespace:
            self._shared_namespace.close()
            self._shared_namespace = None

    def _status(self) -> Message:
        profile_folder = profile.folder()
        return {
            "status": "ok",
            "version": VERSION,
            "pid": os.getpid(),
            "workers": self._pool.pids(),
            "browser": self._browser.version,
            "endpoint": self._endpoint,
            "headed": chromium.headed(),
            "attached": chromium.attached_to(),
            "profile": str(profile_folder) if profile_folder else None,
            "spaces": self._spaces.tab_counts(),
        }


def _describe_lost_spaces(open_spaces_file: Path) -> str | None:
    """Return a message that names the spaces that the previous daemon left open, or None if it left none."""
    with suppress(OSError, ValueError):
        if names := json.loads(open_spaces_file.read_text()):
            return (
                "The browser had ended (it was killed, crashed or sat idle) and has been restarted. "
                f"The tabs, cookies and variables of these spaces were lost: {', '.join(names)}."
            )
    return None
