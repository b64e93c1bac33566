"""The daemon process: it locks its home folder, opens the browser, serves clients and cleans up on exit.

The daemon exits when its browser does. The next call starts a new daemon, so every kind of failure is
recovered from in the same way.
"""

import asyncio
import fcntl
import os
import shutil
import signal
import sys
import time
import traceback
from contextlib import suppress
from typing import TYPE_CHECKING

from . import VERSION, chromium, profile
from .client import Client
from .client_connection import ClientConnection
from .home import Home, Unavailable
from .processes import kill_trees
from .rules import Rules
from .wire import Message
from .workers import WorkerPool

if TYPE_CHECKING:
    from playwright.async_api import Browser

    from .service import DaemonService

DEFAULT_IDLE_S = 1800.0
HEARTBEAT_S = 1.0
HUNG_AFTER_S = 15.0
PROFILE_CLOSE_TIMEOUT_S = 6.0


class Daemon:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._scratch = os.path.join(home.sockets, "t")
        self._idle_s = float(os.environ.get("BIMODE_IDLE_SECONDS") or DEFAULT_IDLE_S)
        self._connections: set[ClientConnection] = set()
        self._stop_listeners: list[ClientConnection] = []
        """The clients that have asked to be told when the daemon is stopped on purpose."""
        self._last_client_at = time.monotonic()
        self._shutdown = asyncio.Event()
        self._endpoint: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._pool = WorkerPool(self._endpoint)
        self._service = asyncio.create_task(self._start_service())

    async def _start_service(self) -> "DaemonService":
        """Start Playwright and the browser, and return the service that handles requests with them."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        os.makedirs(self._scratch, 0o700, exist_ok=True)  # A killed daemon's browser may still write there.
        # By default Playwright puts its socket, its list of bound browsers and the browser's profile where
        # other users can see them.
        for name in ("TMPDIR", "PWTEST_SOCKETS_DIR", "PWTEST_SERVER_REGISTRY"):
            os.environ[name] = self._scratch
        rules = Rules.load(self._home)
        self._pool.warm(rules.language)
        # Let the worker be spawned now, so that both processes import Playwright at the same time.
        await asyncio.sleep(0.001)
        from .inpage import register_engine
        from .internals import start_driver
        from .service import DaemonService

        chromium.exempt_loopback_from_proxy()
        playwright = await start_driver(for_daemon=True)
        self._browser: Browser = await chromium.open_browser(playwright, rules.context)
        await register_engine(playwright)
        self._browser.on("disconnected", lambda _: self._shutdown.set())
        endpoint = (await self._browser.bind("bimode"))["endpoint"]
        self._endpoint.set_result(endpoint)
        return DaemonService(self._home, self._browser, endpoint, self._pool, rules)

    async def run(self) -> None:
        """Serve clients until something triggers a shutdown, and then clean up."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        server = await asyncio.start_unix_server(self._serve_client, self._home.socket)
        monitor = asyncio.create_task(self._monitor())
        await self._shutdown.wait()
        monitor.cancel()
        server.close()
        with suppress(OSError):
            os.unlink(self._home.socket)
        for connection in self._connections:
            connection.close()
        await self._close_profile()
        self._kill_children()

    def _stop(self) -> None:
        for connection in self._stop_listeners:
            connection.send({"status": "stopped"})
        self._shutdown.set()

    async def _close_profile(self) -> None:
        """Save the persistent profile's cookies and close the profile, if there is one.

        Chromium writes cookies and storage to disk only now and then, and when it is closed properly.
        """
        folder = profile.folder()
        if not (folder and self._endpoint.done() and self._browser.is_connected()):
            return
        try:
            async with asyncio.timeout(PROFILE_CLOSE_TIMEOUT_S):
                await profile.save_cookies(self._browser.contexts[0], folder)
                await self._browser.contexts[0].close()
        except Exception as error:
            print(f"The profile was not closed: {error!r}", flush=True)

    def _kill_children(self) -> None:
        """Kill the browser, the driver and the workers, and delete the temporary files.

        Only a persistent profile holds anything worth saving, so nothing else needs a graceful shutdown.
        """
        import psutil

        kill_trees(psutil.Process().children())
        self._pool.kill_all()
        if self._home.sockets == self._home.state:
            shutil.rmtree(self._scratch, ignore_errors=True)
        else:  # The sockets have a temporary folder of their own, which also holds the scratch folder.
            shutil.rmtree(self._home.sockets, ignore_errors=True)

    async def _monitor(self) -> None:
        """Shut the daemon down when it has been idle too long, its home is deleted or its browser hangs."""
        try:
            await asyncio.shield(self._service)
            session = await self._browser.new_browser_cdp_session()
            while self._connections or time.monotonic() - self._last_client_at < self._idle_s:
                await asyncio.sleep(HEARTBEAT_S)
                os.stat(self._home.file("lock"))  # This raises if the home has been deleted.
                await asyncio.wait_for(session.send("Browser.getVersion"), HUNG_AFTER_S)
        except Exception as error:
            print(f"Ending: {error!r}", flush=True)
            # If the browser never started, stay up briefly. The client that started this daemon is about to
            # send a request, and the reply tells it the reason.
            if not self._endpoint.done():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._shutdown.wait(), 5)
        self._shutdown.set()

    async def _serve_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Handle one client's requests in order. An interrupt is handled at once, ahead of the others."""
        connection = ClientConnection(reader, writer)
        self._connections.add(connection)
        connection.send({"version": VERSION})
        last_reply: asyncio.Task[None] | None = None
        while request := await connection.receive():
            if request["op"] == "watch":
                self._stop_listeners.append(connection)
            elif request["op"] == "interrupt":
                if service := await self._service_if_started():
                    service.interrupt(connection)
            else:
                last_reply = asyncio.create_task(self._reply(connection, request, after=last_reply))
        connection.close()
        if service := await self._service_if_started():
            service.interrupt(connection)
            if last_reply:
                await last_reply
            service.release(connection)
        self._connections.discard(connection)
        self._last_client_at = time.monotonic()

    async def _service_if_started(self) -> "DaemonService | None":
        """Wait until start-up has finished, and return the service, or None if start-up failed."""
        await asyncio.wait([self._service])
        return None if self._service.exception() else self._service.result()

    async def _reply(
        self, connection: ClientConnection, request: Message, after: "asyncio.Task[None] | None"
    ) -> None:
        """Handle one request and send the reply, once the client's previous request (`after`) is done."""
        if after:
            await after
        try:
            service = await self._service
            connection.send(await service.handle(connection, request))
        except ConnectionError:
            self._shutdown.set()
        except Exception as error:
            if not isinstance(error, Unavailable):
                traceback.print_exc()
            connection.send({"status": "unavailable", "reason": str(error) or repr(error)})
            if self._service.exception():
                self._shutdown.set()


def _lock_home(home: Home) -> bool:
    """Take the home's lock file and hold it until this process exits.

    If another daemon holds the lock and is shutting down, wait for it. If that daemon is still serving
    clients, return False.
    """
    lock = os.open(home.file("lock"), os.O_RDWR | os.O_CREAT, 0o600)
    for _ in range(3000):
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.ftruncate(lock, 0)
            os.write(lock, str(os.getpid()).encode())
            os.ftruncate(sys.stdout.fileno(), 0)  # Stdout is the log file, which each daemon starts afresh.
            return True
        with suppress(OSError, EOFError):
            Client(home).close()
            return False
        time.sleep(0.01)
    sys.exit("Another daemon holds this home and does not answer. Run `bimode-browser stop`.")


async def _main(home: Home) -> None:
    await Daemon(home).run()
    os._exit(0)  # Playwright's own clean-up would wait for the driver, which has just been killed.


if __name__ == "__main__":
    os.umask(0o077)
    _home = Home(sys.argv[1])
    if _lock_home(_home):
        _home.create()
        asyncio.run(_main(_home))
