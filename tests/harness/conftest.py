"""Fixtures of the harness's tests."""

import http.server
import threading

import pytest

from bimode.harness.errors import warn_once
from bimode.harness.providers.services import SERVICES
from tests.harness import fakes
from tests.harness.agents.playing import DUMMY_KEY
from tests.harness.scheduler.study import new_study


@pytest.fixture(autouse=True)
def dummy_keys(monkeypatch, tmp_path):
    """No test may find the keys or the login of whoever runs it."""
    for service in SERVICES.values():
        monkeypatch.setenv(service.key_variables[0], DUMMY_KEY)
        monkeypatch.delenv(service.url_variable, raising=False)
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")  # boto3 sends one only over HTTPS.
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", DUMMY_KEY)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.delenv("BIMODE_PASS_ENV", raising=False)
    warn_once.cache_clear()


@pytest.fixture
def browser_on_demand(monkeypatch):
    fakes.start_browser_on_demand(monkeypatch)


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path) as made:
        yield made


class Counted(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(302 if self.path == "/away" else 200)
        self.send_header("Location", self.server.away)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<h1>Welcome</h1>")

    def log_message(self, *args):
        pass


@pytest.fixture
def sites():
    """The task's own site, whose /away redirects to the other, and that other."""
    servers = [http.server.ThreadingHTTPServer(("127.0.0.1", 0), Counted) for _ in range(2)]
    for server in servers:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.away = f"http://127.0.0.1:{servers[1].server_port}/redirected"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield servers
    for server in servers:
        server.shutdown()
        server.server_close()
