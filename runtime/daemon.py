"""The daemon's life: claim the home, open the browser, serve clients, and leave nothing behind.

It ends when its browser does. The next call starts another, so there is one way to recover from everything.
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
from .home import Home, Unavailable
from .link import Link
from .processes import kill_trees
from .rules import Rules
from .wire import Message
from .workers import Pool

if TYPE_CHECKING:
    from playwright.async_api import Browser

    from .service import Service

DEFAULT_IDLE_S = 1800.0
HEARTBEAT_S = 1.0
HUNG_AFTER_S = 15.0
CLOSING_S = 6.0


class Daemon:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._scratch = os.path.join(home.sockets, "t")
        self._idle_s = float(os.environ.get("BIMODE_IDLE_SECONDS") or DEFAULT_IDLE_S)
        self._links: set[Link] = set()
        self._watchers: list[Link] = []
        """Clients that are told if we end because we were asked to."""
        self._last_seen = time.monotonic()
        self._ending = asyncio.Event()
        self._endpoint: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._pool = Pool(self._endpoint)
        self._service = asyncio.create_task(self._open())

    async def _open(self) -> "Service":
        shutil.rmtree(self._scratch, ignore_errors=True)
        os.makedirs(self._scratch, 0o700, exist_ok=True)  # A killed daemon's browser may still write there.
        # Playwright would put its socket, its list of bound browsers and the profile where others can look.
        for name in ("TMPDIR", "PWTEST_SOCKETS_DIR", "PWTEST_SERVER_REGISTRY"):
            os.environ[name] = self._scratch
        rules = Rules.load(self._home)
        self._pool.warm(rules.language)
        await asyncio.sleep(0.001)  # Lets the worker be spawned, so that it imports Playwright while we do.
        from .inpage import register_engine
        from .internals import start_driver
        from .service import Service

        chromium.exempt_loopback_from_proxy()
        playwright = await start_driver(serves=True)
        self._browser: Browser = await chromium.open_browser(playwright, rules.context)
        await register_engine(playwright)
        self._browser.on("disconnected", lambda _: self._ending.set())
        endpoint = (await self._browser.bind("bimode"))["endpoint"]
        self._endpoint.set_result(endpoint)
        return Service(self._home, self._browser, endpoint, self._pool, rules)

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        server = await asyncio.start_unix_server(self._serve, self._home.socket)
        watcher = asyncio.create_task(self._watch())
        await self._ending.wait()
        watcher.cancel()
        server.close()
        with suppress(OSError):
            os.unlink(self._home.socket)
        for link in self._links:
            link.close()
        await self._close_profile()
        self._end_children()

    def _stop(self) -> None:
        for link in self._watchers:
            link.send({"status": "stopped"})
        self._ending.set()

    async def _close_profile(self) -> None:
        """Chromium writes its cookies and storage out now and then, and when it is closed."""
        folder = profile.folder()
        if not (folder and self._endpoint.done() and self._browser.is_connected()):
            return
        try:
            async with asyncio.timeout(CLOSING_S):
                await profile.save_cookies(self._browser.contexts[0], folder)
                await self._browser.contexts[0].close()
        except Exception as error:
            print(f"The profile was not closed: {error!r}", flush=True)

    def _end_children(self) -> None:
        """Any other context is a throwaway, so there is nothing that a gentler end would save."""
        import psutil

        kill_trees(psutil.Process().children())
        self._pool.kill_all()
        shutil.rmtree(self._scratch if self._home.sockets == self._home.state else self._home.sockets, True)

    async def _watch(self) -> None:
        """End when nobody has called for long, the home is deleted, or the browser does not answer."""
        try:
            await asyncio.shield(self._service)
            session = await self._browser.new_browser_cdp_session()
            while self._links or time.monotonic() - self._last_seen < self._idle_s:
                await asyncio.sleep(HEARTBEAT_S)
                os.stat(self._home.file("lock"))
                await asyncio.wait_for(session.send("Browser.getVersion"), HUNG_AFTER_S)
        except Exception as error:
            print(f"Ending: {error!r}", flush=True)
            if not self._endpoint.done():  # Whoever started us is about to ask, and must hear why.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._ending.wait(), 5)
        self._ending.set()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        link = Link(reader, writer)
        self._links.add(link)
        link.send({"version": VERSION})
        work: asyncio.Task[None] | None = None
        while request := await link.receive():
            if request["op"] == "watch":
                self._watchers.append(link)
            elif request["op"] != "interrupt":
                work = asyncio.create_task(self._reply(link, request, after=work))
            elif service := await self._opened():
                service.interrupt(link)
        link.close()
        if service := await self._opened():
            service.interrupt(link)
            if work:
                await work
            service.release(link)
        self._links.discard(link)
        self._last_seen = time.monotonic()

    async def _opened(self) -> "Service | None":
        await asyncio.wait([self._service])
        return None if self._service.exception() else self._service.result()

    async def _reply(self, link: Link, request: Message, after: "asyncio.Task[None] | None") -> None:
        if after:
            await after
        try:
            link.send(await (await self._service).handle(link, request))
        except ConnectionError:
            self._ending.set()
        except Exception as error:
            if not isinstance(error, Unavailable):
                traceback.print_exc()
            link.send({"status": "unavailable", "reason": str(error) or repr(error)})
            if self._service.exception():
                self._ending.set()


def _claim(home: Home) -> bool:
    """Take the home's lock for life. Waits for a daemon that is ending, and yields to one that serves."""
    lock = os.open(home.file("lock"), os.O_RDWR | os.O_CREAT, 0o600)
    for _ in range(3000):
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.ftruncate(lock, 0)
            os.write(lock, str(os.getpid()).encode())
            os.ftruncate(sys.stdout.fileno(), 0)
            return True
        with suppress(OSError, EOFError):
            Client(home).close()
            return False
        time.sleep(0.01)
    sys.exit("Another daemon holds this home and does not answer. Run `bimode-browser stop`.")


async def _main(home: Home) -> None:
    await Daemon(home).run()
    os._exit(0)  # Playwright's own clean-up would wait for the driver that we have just killed.


if __name__ == "__main__":
    os.umask(0o077)
    _home = Home(sys.argv[1])
    if _claim(_home):
        _home.create()
        asyncio.run(_main(_home))
