"""The proxy that keeps a local task's browser on the task's own site."""

import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit

_REFUSAL = b"Only the task's own site can be reached.\n"


class Fence(socketserver.ThreadingTCPServer):
    """Pages go round it to their own site. `page.request` cannot, as it ignores the port in a bypass rule."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Gate)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.origin: str | None = None
        """The one origin to which it opens a tunnel."""
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Gate(socketserver.StreamRequestHandler):
    server: Fence
    timeout = 5
    rbufsize = 0  # What follows the headers belongs to the tunnel.
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError):
            asked = self.rfile.readline(65536).decode("latin-1").split()[:2]
            while self.rfile.readline(65536).strip():
                pass
            site = urlsplit(self.server.origin or "")
            port = site.port or (443 if site.scheme == "https" else 80)
            if site.hostname and asked in (["CONNECT", f"{site.hostname}:{port}"], ["CONNECT", site.netloc]):
                with socket.create_connection((site.hostname, port)) as upstream:
                    self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                    self.connection.settimeout(None)
                    _relay(self.connection, upstream)
            else:
                headers = f"Content-Type: text/plain\r\nContent-Length: {len(_REFUSAL)}\r\nConnection: close"
                self.wfile.write(f"HTTP/1.1 403 Forbidden\r\n{headers}\r\n\r\n".encode() + _REFUSAL)


def _relay(one: socket.socket, other: socket.socket) -> None:
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            (other if source is one else one).sendall(data)
