"""Two sites, to see which of them a browser reaches."""

import http.server
import threading

import pytest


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
