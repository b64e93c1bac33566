"""Fixtures for every test: a daemon, a small site, and the folder of outside data."""

import functools
import http.server
import os
import signal
import subprocess
import sys
import sysconfig
import threading
import uuid
from pathlib import Path

import pytest

from bimode.runtime import lifecycle
from bimode.runtime.home import Home

_NPM = os.path.join(sys.prefix, "npm", "node_modules", ".bin")
os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), _NPM, os.environ["PATH"]])
# A shell starts a background job with Ctrl-C ignored, which every program that a test starts would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    for item in items:
        if {"home", "own_home"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A BIMODE_HOME whose daemon the tests share. Each test takes a space of its own."""
    path = tmp_path_factory.mktemp("home")
    yield path
    lifecycle.stop(Home(str(path)))


@pytest.fixture
def own_home(tmp_path):
    """A BIMODE_HOME for a test that harms its daemon, or starts it in a special way."""
    yield tmp_path / "home"
    lifecycle.stop(Home(str(tmp_path / "home")))


@pytest.fixture
def env(home):
    """An environment that selects the shared daemon and a fresh space."""
    variables = {**os.environ, "BIMODE_HOME": str(home), "BIMODE_SPACE": uuid.uuid4().hex}
    yield variables
    # From the default space, since closing one's own space makes a new one.
    close = f"await task_spaces.close({variables['BIMODE_SPACE']!r})".encode()
    subprocess.run(
        ["bimode-browser", "python"], input=close, env=variables | {"BIMODE_SPACE": ""}, capture_output=True
    )


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture
def serve(tmp_path):
    """`serve(html)` gives the URL of that page, on an origin of the test's own."""
    folder = tmp_path / "site"
    folder.mkdir()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def add(content, name="index.html"):
        (folder / name).write_text(content, encoding="utf-8")
        return f"http://127.0.0.1:{server.server_port}/{name}"

    yield add
    server.shutdown()
    server.server_close()


@pytest.fixture
def outside_data():
    if not os.environ.get("BIMODE_TEST_DATA"):
        pytest.skip("BIMODE_TEST_DATA does not name a folder of outside data")
    return Path(os.environ["BIMODE_TEST_DATA"])
