"""`bimode doctor`: check what bimode needs, and say how to fix what is missing."""

import os
import tempfile
from collections.abc import Iterator
from typing import Literal

import typer

from bimode.base.errors import how_to_install
from bimode.base.hosts import Address
from bimode.runtime import chromium, client, lifecycle
from bimode.runtime.home import Home, Unavailable
from bimode.tasks import SetupError

from ..errors import EXTRAS, has_extra

Diagnosis = tuple[Literal["ok", "absent", "BROKEN"], str]

KEYS = {"OPENAI_API_KEY": "openai:", "ANTHROPIC_API_KEY": "anthropic:"}


def doctor() -> None:
    """Check the browser, the sandbox, the daemon, the extras and the keys. Exits 1 if something is broken."""
    broken = False
    for check in (_browser, _sandbox, _daemon, _extras, _keys):
        for state, text in check():
            print(f"{state:7}{text}")
            broken |= state == "BROKEN"
    raise typer.Exit(int(broken))


def _browser() -> Iterator[Diagnosis]:
    """Check that Chromium starts, using a temporary daemon so that the user's tabs are left alone."""
    with tempfile.TemporaryDirectory(prefix="bimode-", ignore_cleanup_errors=True) as folder:
        home = Home(folder)
        try:
            path = chromium.find()
            status = client.ask(home, {"op": "warm"})
            yield "ok", f"Chromium {status['browser']} starts, and a worker connects to it: {path}"
        except Unavailable as error:
            yield "BROKEN", str(error)
        finally:
            lifecycle.stop(home)


def _sandbox() -> Iterator[Diagnosis]:
    from ..sandbox import bubblewrap
    from ..sandbox.outside import Sandbox
    from ..sandbox.view import FileView

    try:
        if problem := bubblewrap.problem():
            yield "absent", f"There is no sandbox, so a live agent needs --no-sandbox. {problem}"
            return
        with Sandbox(FileView(), hosts=[Address("example.invalid", 443)]) as sandbox:
            sandbox.start_daemon()
            sandbox.run_code("await page.title()", sandbox.env)
        yield "ok", "The sandbox starts, and the browser runs code in it."
    except (Unavailable, SetupError) as error:
        yield "BROKEN", f"The browser does not run in the sandbox: {error}"


def _daemon() -> Iterator[Diagnosis]:
    home = Home()
    try:
        home.create()
        if pid := lifecycle.running_pid(home):
            client.Client(home).close()  # Raises if it hangs, where `connect` would replace it.
            client.connect(home).close()
        yield (
            "ok",
            f"The daemon in {home.path} " + (f"answers (pid {pid})." if pid else "starts on first use."),
        )
    except Unavailable as error:
        yield "BROKEN", str(error)
    except (OSError, EOFError):
        yield "BROKEN", f"The daemon in {home.path} does not answer. Run `bimode-browser stop`."


def _extras() -> Iterator[Diagnosis]:
    for extra, (_, use) in EXTRAS.items():
        if has_extra(extra):
            yield "ok", f"Extra {extra}, for {use}"
        else:
            yield "absent", f"Extra {extra}, for {use}. {how_to_install(extra)}"


def _keys() -> Iterator[Diagnosis]:
    for name, prefix in KEYS.items():
        if os.environ.get(name, "").strip():
            yield "ok", f"{name} is set. It has not been tried."
        else:
            yield "absent", f"{name} is not set. Export it to use --model {prefix}NAME."
    login = os.path.join(os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex"), "auth.json")
    if os.path.exists(login):
        yield "ok", "Codex has a saved login. It has not been tried."
    else:
        yield (
            "absent",
            "Codex has no saved login. For --agent codex, run `codex login` or set OPENAI_API_KEY.",
        )
