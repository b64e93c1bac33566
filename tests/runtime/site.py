"""A site whose answers can be slow, endless, refused or behind a password."""

import base64
import http.server
import itertools
import threading
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

LOGIN = {"username": "ada", "password": "s3cret"}


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        """`?after=S` delays any answer, `?status=N` and `?type=T` set it, and `?open=1` never ends it."""
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        self.server.closing.wait(float(query.get("after", 0)))
        login = "Basic " + base64.b64encode("{username}:{password}".format(**LOGIN).encode()).decode()
        is_refused = url.path == "/private" and self.headers["Authorization"] != login
        with suppress(OSError):
            self.send_response(401 if is_refused else int(query.get("status", 200)))
            self.send_header("Content-Type", query.get("type", "text/html; charset=utf-8"))
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.end_headers()
            self.wfile.write(self.server.pages.get(url.path, "refused" if is_refused else "answer").encode())
            if "open" in query:
                self.server.closing.wait()

    def log_message(self, *args):
        pass


class Site:
    def __init__(self, tls=None):
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.pages, self._server.closing = {}, threading.Event()
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._numbers = itertools.count()
        self.origin = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}"

    def add(self, html):
        """The URL of a new page."""
        path = f"/page{next(self._numbers)}"
        self._server.pages[path] = html
        return self.origin + path

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.closing.set()
        self._server.shutdown()
        self._server.server_close()
