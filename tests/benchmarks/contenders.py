"""bimode, the floor and the peers, each doing the same steps in the way that its own docs show.

A step is (verb, *arguments). A peer takes part if its command is on PATH. Each gets an empty home and a
clean environment, with telemetry and update checks off.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from bimode.runtime import chromium
from tests.benchmarks import floor

QUIET = {
    "BH_TELEMETRY": "0",
    "BH_UPDATE_CHECK": "0",
    "AGENT_BROWSER_NO_VERSION_CHECK": "1",
    "NO_UPDATE_NOTIFIER": "1",
}
PLAYWRIGHT_STEPS = {
    "title": "print(await page.title())",
    "open": "await page.goto({!r})",
    "fill": "await page.locator({!r}).fill({!r})",
    "click": "await page.locator({!r}).click()",
    "read": "print(await page.locator({!r}).text_content())",
}


def program(templates, steps, quote=lambda text: text):
    return "\n".join(templates[verb].format(*map(quote, arguments)) for verb, *arguments in steps)


class Contender:
    command = None
    solution = None
    """The kind of a task's scripted solution that it can play."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir()
        self.env = QUIET | {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)}
        self.children = []

    @classmethod
    def installed(cls):
        return cls.command is None or shutil.which(cls.command)

    def call(self, *words, code=""):
        done = subprocess.run(
            words, input=code, env=self.env, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{words}: {done.stdout}{done.stderr}"
        return done.stdout

    def start(self, url):
        """From nothing to the page."""
        self.do([("open", url)])

    def play(self, solution):
        """Its solution to a task, as one program."""
        return self.call("bash", "-c", solution)

    def stop(self):
        while self.children:
            child = self.children.pop()
            for process in [*psutil.Process(child.pid).children(recursive=True), child]:
                with suppress(psutil.Error):
                    process.kill()
            child.wait()


class Bimode(Contender):
    name, solution = "bimode", "python"

    def play(self, solution):
        return self.call("bimode-browser", "python", code=solution)

    def close_second_tab(self):
        self.play("await browser.close_tab()")

    def snapshot(self):
        return self.call("bimode-browser", "snapshot")

    def do(self, steps):
        return self.call("bimode-browser", "python", code=program(PLAYWRIGHT_STEPS, steps))

    def stop(self):
        self.call("bimode-browser", "stop")


class Floor(Contender):
    name = "floor"

    def start(self, url):
        command = [sys.executable, floor.__file__, self.folder / "socket", chromium.find()]
        self.children.append(subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE))
        self.children[0].stdout.readline()
        super().start(url)

    def do(self, steps):
        code = program(PLAYWRIGHT_STEPS, steps)
        return self.call(sys.executable, "-c", floor.CLIENT, self.folder / "socket", code=code)


class AgentBrowser(Contender):
    name = command = solution = "agent-browser"

    def start(self, url):
        self.env["AGENT_BROWSER_EXECUTABLE_PATH"] = chromium.find()
        # Its npm launcher starts Node for every call. A global install links the native program instead.
        launcher = Path(shutil.which(self.command)).resolve()
        machine = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
        native = launcher.with_name(f"agent-browser-{sys.platform}-{machine}")
        self.program = native if os.access(native, os.X_OK) else launcher
        super().start(url)

    def play(self, solution):
        return super().play(f'agent-browser() {{ "{self.program}" "$@"; }}\n{solution}')

    def close_second_tab(self):
        self.call(self.program, "tab", "close")

    def snapshot(self):
        return self.call(self.program, "snapshot")

    def do(self, steps):
        words = {"title": ["get", "title"], "read": ["get", "text"]}
        return "".join(self.call(self.program, *words.get(verb, [verb]), *rest) for verb, *rest in steps)

    def stop(self):
        self.call(self.program, "close")


class BrowserHarness(Contender):
    name = command = "browser-harness"

    def start(self, url):
        port_file = self.folder / "profile" / "DevToolsActivePort"
        port_file.unlink(missing_ok=True)
        flags = "--headless --no-first-run --disable-background-networking --disable-component-update "
        flags += "--disable-sync --disable-quic --remote-debugging-port=0" + " --no-sandbox" * (
            os.geteuid() == 0
        )
        command = [chromium.find(), *flags.split(), f"--user-data-dir={port_file.parent}", "about:blank"]
        self.children.append(subprocess.Popen(command, env=self.env, stderr=subprocess.DEVNULL))
        while not (port_file.exists() and port_file.read_text()):
            time.sleep(0.005)
        self.env["BU_CDP_URL"] = f"http://127.0.0.1:{port_file.read_text().split()[0]}"
        super().start(url)

    def do(self, steps):
        find = "'document.querySelector(%r)' % {!r}"
        templates = {
            "title": "print(page_info()['title'])",
            "open": "goto_url({!r}); wait_for_load()",
            "fill": "fill_input({!r}, {!r})",
            "click": f"box = js({find} + '.getBoundingClientRect().toJSON()')\n"
            "click_at_xy(box['x'] + box['width'] / 2, box['y'] + box['height'] / 2)",
            "read": f"print(js({find} + '.textContent'))",
        }
        return self.call(self.command, code=program(templates, steps))

    def stop(self):
        self.call(self.command, "--reload")
        super().stop()


class PlaywrightCli(Contender):
    name, command = "@playwright/cli", "playwright-cli"
    solution = command

    def play(self, solution):
        # `open` would start its browser again, which the others are not made to do.
        return super().play(solution.replace("playwright-cli open\n", ""))

    def close_second_tab(self):
        self.call(self.command, "tab-close", "1")

    def start(self, url):
        launch = {"executablePath": chromium.find(), "chromiumSandbox": False}
        config = {"browser": {"browserName": "chromium", "launchOptions": launch}}
        (self.folder / "config.json").write_text(json.dumps(config))
        self.call(self.command, "open", url, "--config", "config.json")

    def do(self, steps):
        templates = {
            "title": "seen = await page.title();",
            "open": "await page.goto({});",
            "fill": "await page.locator({}).fill({});",
            "click": "await page.locator({}).click();",
            "read": "seen = await page.locator({}).textContent();",
        }
        code = f"async page => {{ let seen; {program(templates, steps, json.dumps)} return seen; }}"
        return self.call(self.command, "run-code", code)

    def stop(self):
        self.call(self.command, "close")


CONTENDERS = [Bimode, Floor, AgentBrowser, BrowserHarness, PlaywrightCli]
