"""A worker's browser: one private daemon, which serves one episode at a time and is cleared between them."""

import os
import shutil
import site
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self
from urllib.parse import urlsplit

from bimode.modes.mode import Mode
from bimode.runtime import chromium, client, images, lifecycle
from bimode.runtime.home import Home
from bimode.runtime.rules import Rules
from bimode.runtime.wire import Message
from bimode.tasks import FinalPage, Instance, Outcome, SetupError

from .fence import Fence

if TYPE_CHECKING:
    from playwright.sync_api import BrowserContext

_LEND = "Have it use ours, with {cdp} in its `env` or `args`."
FIXED_CONTEXT = {"viewport": {"width": 1280, "height": 800}, "locale": "en-US", "timezone_id": "UTC"}
_FOR_THE_BROWSER = (
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "BIMODE_HEADED",
    "http_proxy",
    "https_proxy",
    "no_proxy",
)

# Waits for its input to close, which happens however we end. A daemon whose home has gone ends by itself,
# but it and its browser may write there for a few seconds more.
_SWEEP = 'read -r _; for _ in 1 2 3 4 5 6; do rm -rf -- "$0"; sleep 1; done'


class Browser:
    def __init__(self) -> None:
        browser = chromium.find()
        self.folder = Path(tempfile.mkdtemp(prefix="bimode-")).resolve()
        self._sweeper = subprocess.Popen(
            ["/bin/sh", "-c", _SWEEP, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.home = Home(str(self.folder))
        self.images = images.folder_of(self.home)
        self.env = _agent_environment(self.folder, browser)
        """What agent code runs with: none of the user's keys."""
        self._hold: client.Client | None = None
        self.fence = Fence()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def prepare(self, mode: Mode, instance: Instance, journal: Path) -> None:
        """Clear the browser and set the episode's rules. Returns once it is warm."""
        context: dict[str, Any] = {**FIXED_CONTEXT, **instance.browser_options}
        self.fence.origin = instance.origin
        if instance.origin:
            context["proxy"] = {"server": self.fence.url, "bypass": urlsplit(instance.origin).netloc}
        if instance.storage_state:
            context["storage_state"] = str(instance.storage_state.resolve())
        rules = Rules(str(journal), mode.front_end, mode.language, mode.keep_variables, context)
        self.reset(rules)

    def log_in(self, instance: Instance, saved: Path) -> Instance:
        """Run the login code, with the user's environment, and give the task the login that it left."""
        self.reset(Rules(context={**FIXED_CONTEXT, **instance.browser_options}))
        steps = [
            f"await page.goto({instance.start_url!r})",
            str(instance.login_code),
            f"await page.settle(); await page.context.storage_state(path={str(saved)!r}, indexed_db=True)",
        ]
        env = {name: value for name, value in os.environ.items() if name != "BIMODE_SPACE"} | self.env
        try:
            for step in steps:
                run_code(step, saved.parent, env)
        except SetupError as error:
            raise SetupError(f"The login code failed: {error}") from error
        return replace(instance, storage_state=saved)

    def own_env(self) -> dict[str, str]:
        """What a browser runs with."""
        return self.env | {name: value for name, value in os.environ.items() if name in _FOR_THE_BROWSER}

    def reset(self, rules: Rules) -> None:
        # The daemon stays while we hold a connection, and goes soon after we do, however we end.
        env = self.own_env() | {"BIMODE_IDLE_SECONDS": "5"}
        shutil.rmtree(self.images, ignore_errors=True)
        earlier, self._hold = self._hold, client.connect(self.home, env)
        if earlier:
            earlier.close()
        if reason := client.ask(self.home, {"op": "reset", "rules": asdict(rules)}, env).get("reason"):
            raise SetupError(reason)

    def outcome(self, answer: str, scratch: Path) -> tuple[Outcome, str | None]:
        """End the agent's code. Returns what it left for the checks, and a screenshot of its current tab."""
        state = client.ask(self.home, {"op": "final_state", "screenshot": True}, self.env)
        pages = [FinalPage(**page) for page in state["pages"]]
        return Outcome(answer, pages, scratch, partial(_agents_context, state)), state["screenshot"]

    def close(self) -> None:
        self.fence.close()
        if self._hold:
            self._hold.close()
        lifecycle.stop(self.home)
        shutil.rmtree(self.folder, ignore_errors=True)
        self._sweeper.kill()
        self._sweeper.communicate()


def run_code(code: str, folder: Path, env: Mapping[str, str]) -> str:
    """What Python code of ours, or of a suite's, prints. Raises SetupError if it fails."""
    done = subprocess.run(
        ["bimode-browser", "python"], input=code, cwd=folder, env=env, capture_output=True, text=True
    )
    if done.returncode:
        raise SetupError((done.stdout + done.stderr).strip()[-600:])
    return done.stdout


@contextmanager
def _agents_context(state: Message) -> Iterator["BrowserContext"]:
    from playwright.sync_api import sync_playwright

    from bimode.runtime.internals import guid

    with sync_playwright() as playwright:
        contexts = playwright.chromium.connect(state["endpoint"]).contexts
        yield next(context for context in contexts if guid(context) == state["context"])


def _refuse(*arguments: object) -> NoReturn:
    raise SetupError(f"The task's checks read the final pages, and its browser cannot be read. {_LEND}")


class _UnseenPages(tuple[FinalPage, ...]):
    """An empty list would fail the agent for what we cannot see."""

    __iter__ = __len__ = __getitem__ = _refuse


def refuse_unplayable(mode: Mode, instance: Instance, scratch: Path | None = None) -> None:
    """Raises SetupError, before anything is spent, if the task cannot be played in the mode's browser."""
    if mode.browser != "runtime" and "http_credentials" in instance.browser_options:
        raise SetupError(
            "The task needs basic authentication, which cannot be given to another maker's tool."
        )
    if mode.browser != "own":
        return
    if instance.storage_state or instance.login_code:
        raise SetupError(f"The task starts from a saved login, which cannot be given to its browser. {_LEND}")
    if instance.rubrics:
        _refuse()
    instance.check(Outcome("", _UnseenPages(), scratch, _refuse))


def _agent_environment(folder: Path, browser: str) -> dict[str, str]:
    scripts = [
        sysconfig.get_path("scripts"),
        sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")),
    ]
    ours = [path for path in scripts if shutil.which("bimode-browser", path=path)][:1]
    inherited = {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
    return inherited | {
        "PATH": os.pathsep.join([*ours, os.environ.get("PATH", os.defpath)]),
        "HOME": str(folder),
        "PYTHONUSERBASE": site.getuserbase(),
        "BIMODE_HOME": str(folder),
        "BIMODE_CHROMIUM": browser,
        "BIMODE_IN_EPISODE": "1",  # bimode.tasks then refuses to be imported.
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "TZ": "UTC",
        "PYTHONHASHSEED": "0",
    }
