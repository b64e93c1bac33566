"""The harness's handle on a sandbox: its folders, its browser, its tools and its programs."""

import os
import shutil
import site
import socket
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel

from bimode.base.hosts import Address
from bimode.base.watchdog import Watchdog
from bimode.modes.mode import Mode, ToolSession
from bimode.modes.tools.tool import Tool
from bimode.runtime import chromium, images
from bimode.runtime.home import Home, Unavailable
from bimode.runtime.rules import SANDBOX_RULES_FILE, Rules
from bimode.tasks import FinalPage

from . import bubblewrap
from .cdp_browser import CdpSettings
from .files import copy_regular_files, open_below
from .journal import Journal
from .network import LOOPBACK, Network
from .process import InsideProcess, SandboxEnded
from .programs import SharedPath, search_path
from .tools import InsideTool, OpenedTools, SandboxProcess
from .view import FileView

if TYPE_CHECKING:
    from playwright.sync_api import BrowserContext

LONGEST_TEMP_FOLDER = 24
"""The longest path, in bytes, that the system's temporary folder may have before we use /tmp instead.

Unix sockets go below it, and their paths must be short.
"""
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_FOR_A_WINDOW = ("BIMODE_HEADED", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY")


class FinalState(BaseModel):
    pages: list[FinalPage]
    screenshot: str | None
    endpoint: str = ""
    context: str | None = None


class Sandbox:
    """One episode's isolated files, network and processes. Paths are the same inside and outside.

    With no `view` it isolates nothing, and only provides a fresh home folder.
    """

    def __init__(
        self, view: FileView | None, has_network: bool = False, hosts: Iterable[Address] = ()
    ) -> None:
        self.view = view
        self.browser_was_lost = False
        """True if the browser crashed or was killed."""
        self._cdp_port: int | None = None
        with ExitStack() as stack:
            self.folder = stack.enter_context(temporary_folder())
            """The parent of the four folders below. The sandbox can see nothing else in it."""
            self.scratch, self.home, self.temp = (self.folder / name for name in ("work", "home", "tmp"))
            self._read_only = self.folder / "run"
            for folder in (self.scratch, self.home, self.temp, self._read_only):
                folder.mkdir(mode=0o700)
            self._daemon_home = Home(str(self.home))
            self._daemon_home.create()
            self.images = images.folder_of(self._daemon_home)
            self.opener = partial(open_below, self.folder)
            """Pass this to `open` for any file that the agent can write. It follows no links."""
            self.env = _environment(self.home, self.temp)
            """The environment of everything that runs for the agent. It has none of the user's keys."""
            self.journal = Journal(self._read_only / "journal")
            stack.callback(self.journal.close)
            is_isolated = view is not None and not has_network
            self._browser_env = self.env | _inherited(*_FOR_A_WINDOW)
            if not is_isolated:
                self._browser_env |= _inherited(*PROXY_VARIABLES)
            self.network = Network(self._new_socket, self._read_only / "hosts", is_isolated)
            stack.callback(self.network.close)
            wrapper = self._wrapper(view, has_network) if view else []
            self._process = InsideProcess(wrapper, self.env | _inherited(*_FOR_A_WINDOW))
            stack.callback(self._process.end)
            self.network.allow(hosts)
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def has_ended(self) -> bool:
        return self._process.has_ended

    def _wrapper(self, view: FileView, has_network: bool) -> list[str]:
        if chromium.headed():
            display = ["/tmp/.X11-unix", *_inherited("XAUTHORITY").values()]
            view.share(SharedPath(Path(path), is_installed=True) for path in display)
        extra = dict.fromkeys((self._read_only, SANDBOX_RULES_FILE.parent), self._read_only)
        if has_network:
            view.share([SharedPath(Path("/etc/resolv.conf"))])  # It is often a link into /run.
        else:
            extra[Path("/etc/hosts").resolve()] = self._read_only / "hosts"
        return bubblewrap.command(view, [self.scratch, self.home, self.temp], extra, has_network)

    def _new_socket(self, family: socket.AddressFamily) -> socket.socket:
        return self._process.ask(socket.socket, "new_socket", int(family))

    @cached_property
    def proxy_variables(self) -> dict[str, str]:
        """Variables that point a program at our proxy, which refuses other hosts and records them."""
        if not self.network.is_isolated:
            return {}
        proxy = self.network.start_proxy(records_refusals=True)
        direct = sorted({"localhost", LOOPBACK, *self.network.direct_hosts()})
        values = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": ",".join(direct)}
        return values | {name.upper(): value for name, value in values.items()}

    def add_read_only_file(self, name: str, data: bytes) -> Path:
        """Create a file that the sandbox can read but not change, and return its path."""
        (path := self._read_only / name).write_bytes(data)
        return path

    def set_rules(self, rules: Rules) -> None:
        """Set the rules for every daemon that starts in this sandbox."""
        folder = self._read_only if self.view else Path(self._daemon_home.state)
        rules.save(folder / SANDBOX_RULES_FILE.name)

    def start_daemon(self) -> None:
        """Start the daemon, and wait until its browser is ready.

        Raises SetupError if the saved login is unusable.
        """
        self._process.ask(NoneType, "start_daemon", self._browser_env)
        threading.Thread(target=self._watch_browser, daemon=True).start()

    def start_cdp_browser(self, settings: CdpSettings) -> str:
        """Start a browser for another maker's tool. Returns its DevTools address inside."""
        self._cdp_port = self._process.ask(int, "start_cdp_browser", settings, self._browser_env)
        threading.Thread(target=self._watch_browser, daemon=True).start()
        return f"http://{LOOPBACK}:{self._cdp_port}"

    def _watch_browser(self) -> None:
        with suppress(SandboxEnded):
            self.browser_was_lost = not self._process.ask(bool, "wait_for_browser", timeout=None)

    def open_tools(self, mode: Mode, env: Mapping[str, str], offer: Mapping[str, str]) -> ToolSession:
        """Start the mode's tools inside. Raises MissingProgram if a program that they need does not start."""
        opened = self._process.ask(OpenedTools, "open_tools", mode, self.scratch, env, offer)
        tools: dict[str, Tool] = {tool.name: InsideTool(self._process, tool) for tool in opened.tools}
        return ToolSession(tools, opened.env, opened.instructions)

    def start_program(
        self, words: Sequence[str], env: Mapping[str, str], streams: Sequence[int]
    ) -> SandboxProcess:
        """Start a program with `streams` as its stdin, stdout and stderr.

        Raises SetupError if it cannot start.
        """
        pid = self._process.ask(int, "start_program", words, self.scratch, env, descriptors=streams)
        return SandboxProcess(self._process, pid)

    def run_code(self, code: str, env: Mapping[str, str]) -> str:
        """Run Python browser code of ours or a suite's, and return what it prints.

        Raises SetupError if it fails.
        """
        return self._process.ask(str, "run_code", code, self.scratch, env)

    def final_state(self, secrets: Sequence[str]) -> FinalState:
        """End the agent's code and read its tabs. Whatever shows a secret is masked in the screenshot."""
        return self._process.ask(FinalState, "final_state", secrets)

    @contextmanager
    def agent_context(self, state: FinalState) -> Iterator["BrowserContext"]:
        """Connect to the agent's browser context, for a check that needs more than the text of the pages."""
        from playwright.sync_api import sync_playwright

        from bimode.runtime.internals import guid

        if not (self._cdp_port or Path(state.endpoint).resolve().is_relative_to(self.home)):
            raise Unavailable(f"The browser's socket is not in the sandbox: {state.endpoint}")
        with sync_playwright() as playwright:
            if self._cdp_port:
                address = f"http://{LOOPBACK}:{self.network.expose(self._cdp_port)}"
                yield playwright.chromium.connect_over_cdp(address).contexts[0]
            else:
                contexts = playwright.chromium.connect(state.endpoint).contexts
                yield next(context for context in contexts if guid(context) == state.context)

    def copy_scratch(self) -> Path:
        """Copy the agent's working folder for the checks.

        Links are left out, because checks run as the user.
        """
        copy = self.scratch.with_name(f"{self.scratch.name}-copy")
        shutil.rmtree(copy, ignore_errors=True)
        copy.mkdir()
        if os.access(self.scratch, os.R_OK | os.X_OK):  # The agent may have removed or locked it.
            copy_regular_files(self.scratch, copy)
        return copy


def sandbox_parent() -> Path:
    """Return the folder in which sandboxes are created."""
    temp = Path(tempfile.gettempdir()).resolve()
    return temp if len(os.fsencode(temp)) <= LONGEST_TEMP_FOLDER else Path("/tmp").resolve()


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Create a folder that is removed afterwards, even if this process is killed."""
    folder = Path(tempfile.mkdtemp(prefix="bimode-", dir=sandbox_parent()))
    watchdog = Watchdog(folder=folder)
    try:
        yield folder
    finally:
        watchdog.clean_up_now()


def _inherited(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _environment(home: Path, temp: Path) -> dict[str, str]:
    return _inherited("PYTHONPATH", "LD_LIBRARY_PATH") | {
        "PATH": search_path(),
        "HOME": str(home),
        "TMPDIR": str(temp),
        "TMUX_TMPDIR": str(temp),
        "PYTHONUSERBASE": site.getuserbase(),
        "BIMODE_HOME": str(home),
        "BIMODE_CHROMIUM": chromium.find(),
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "TZ": "UTC",
        "PYTHONHASHSEED": "0",
    }
