"""Let a sandbox, whose own network is empty, reach the allowed addresses by relaying their traffic."""

import fcntl
import http.client
import ipaddress
import socket
import struct
import threading
import urllib.request
from base64 import b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bimode.base.hosts import Address, is_loopback

LOOPBACK = "127.0.0.1"
CONNECT_S = 30
MAX_REFUSED = 20
_REFUSAL = b"Only the task's own site can be reached.\n"
_SIOCSIFADDR = 0x8916
_SIOCSIFNETMASK = 0x891C

NewSocket = Callable[[socket.AddressFamily], socket.socket]


class Network:
    """The relays and proxies of one sandbox.

    `new_socket` creates a socket in the sandbox's network, and we listen on it from outside. Since we own the
    sandbox's namespaces, we may bind privileged ports there, which its own processes may not.
    """

    def __init__(self, new_socket: NewSocket, hosts_file: Path, is_isolated: bool) -> None:
        self.is_isolated = is_isolated
        """False if the sandbox shares the machine's network, so that there is nothing to relay."""
        self.allowed: set[Address] = set()
        self.refused: list[Address] = []
        """The addresses that programs asked a proxy for and were refused."""
        self._new_socket, self._hosts_file = new_socket, hosts_file
        self._addresses = {"localhost": LOOPBACK, "0.0.0.0": LOOPBACK}
        self._listeners: dict[tuple[str, int], socket.socket] = {}
        self._connections: set[socket.socket] = set()
        hosts_file.write_text(f"{LOOPBACK} localhost {socket.gethostname()}\n")

    def allow(self, addresses: Iterable[Address]) -> None:
        """Make each address reachable inside under its usual name and port, without a proxy."""
        for address in addresses:
            self.allowed.add(address)
            if self.is_isolated and (inside := self._address_inside(address.host)):
                self._listen(inside, address.port, partial(self._relay_to, partial(_connect, address)))

    def forward(self, port: int) -> int:
        """Forward a free port inside the sandbox to this port on the machine's loopback.

        Returns the port inside.
        """
        if not self.is_isolated:
            return port
        return self._listen(LOOPBACK, 0, partial(self._relay_to, partial(_connect, Address(LOOPBACK, port))))

    def expose(self, port: int) -> int:
        """Forward a free port on the machine's loopback to this port inside the sandbox.

        Returns the port outside.
        """

        def connect() -> socket.socket:
            inside = self._new_socket(socket.AF_INET)
            self._connections.add(inside)
            inside.connect((LOOPBACK, port))
            return inside

        if not self.is_isolated:
            return port
        return self._accept_on(socket.create_server((LOOPBACK, 0)), partial(self._relay_to, connect))

    def start_proxy(self, records_refusals: bool) -> str:
        """Start an HTTP proxy that tunnels to the allowed addresses and refuses the rest. Returns its URL."""
        return f"http://{LOOPBACK}:{self._listen(LOOPBACK, 0, partial(self._serve_proxy, records_refusals))}"

    def direct_hosts(self) -> set[str]:
        """The allowed hosts that need no proxy."""
        return {address.host for address in self.allowed if address.host in self._addresses}

    def serves(self, port: int) -> bool:
        return (LOOPBACK, port) in self._listeners

    def _address_inside(self, host: str) -> str | None:
        """Give the host an IP address inside, and return it.

        Returns None for a remote IPv6 address, which needs the proxy.
        """
        if host not in self._addresses:
            try:
                literal = ipaddress.ip_address(host)
            except ValueError:
                # Chromium takes every name under localhost for 127.0.0.1, whatever the hosts file says.
                number = ipaddress.ip_address("127.0.1.0") + len(self._addresses)
                self._addresses[host] = LOOPBACK if is_loopback(host) else str(number)
                with self._hosts_file.open("a") as hosts:
                    hosts.write(f"{self._addresses[host]} {host}\n")
            else:
                if not literal.is_loopback:
                    if literal.version == 6:
                        return None
                    self._add_to_loopback(host)
                self._addresses[host] = host
        return self._addresses[host]

    def _add_to_loopback(self, address: str) -> None:
        """Do `ifconfig lo:N ADDRESS netmask 255.255.255.255` inside the sandbox. See netdevice(7)."""
        label = f"lo:{len(self._addresses)}".encode()
        with self._new_socket(socket.AF_INET) as inside:
            for request, value in ((_SIOCSIFADDR, address), (_SIOCSIFNETMASK, "255.255.255.255")):
                ifreq = struct.pack("16sH2x4s16x", label, socket.AF_INET, socket.inet_aton(value))
                fcntl.ioctl(inside, request, ifreq)

    def _listen(self, address: str, port: int, serve: Callable[[socket.socket], None]) -> int:
        if (address, port) in self._listeners:
            return port
        listener = self._new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        self._connections.add(listener)
        listener.bind((address, port))
        listener.listen(socket.SOMAXCONN)
        return self._accept_on(listener, serve)

    def _accept_on(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> int:
        def serve_one(connection: socket.socket) -> None:
            self._connections.add(connection)
            with connection, suppress(OSError, ValueError, http.client.HTTPException):
                serve(connection)
            self._connections.discard(connection)

        def accept() -> None:
            with suppress(OSError):  # It has been closed.
                while True:
                    threading.Thread(target=serve_one, args=(listener.accept()[0],), daemon=True).start()

        address, port = listener.getsockname()[:2]
        self._listeners[address, port] = listener
        self._connections.add(listener)
        threading.Thread(target=accept, daemon=True).start()
        return int(port)

    def _relay_to(self, connect: Callable[[], socket.socket], connection: socket.socket) -> None:
        with connect() as other:
            self._connections.add(other)
            answers = threading.Thread(target=_copy, args=(other, connection), daemon=True)
            answers.start()
            _copy(connection, other)
            answers.join()
            self._connections.discard(other)

    def _serve_proxy(self, records_refusals: bool, connection: socket.socket) -> None:
        """Handle one proxy connection.

        Pages bypass the proxy for their own site. `page.request` comes here too, because it ignores the port
        in a bypass rule.
        """
        with connection.makefile("rb", buffering=0) as request:  # What follows the headers is the tunnel's.
            method, target, _ = request.readline(65536).decode("latin-1").split()
            while request.readline(65536).strip():
                pass
        asked = Address.of_url(f"http://{target}" if method == "CONNECT" else target)
        if method == "CONNECT" and asked in self.allowed:
            with _connect(asked) as other:
                connection.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
                self._relay_to(lambda: other, connection)
            return
        if records_refusals and asked not in self.refused and len(self.refused) < MAX_REFUSED:
            self.refused.append(asked)
        headers = f"Content-Type: text/plain\r\nContent-Length: {len(_REFUSAL)}\r\nConnection: close"
        connection.sendall(f"HTTP/1.1 403 Forbidden\r\n{headers}\r\n\r\n".encode() + _REFUSAL)

    def close(self) -> None:
        for each in list(self._connections):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)  # Closing alone would not wake the thread that waits on it.
            each.close()


def _connect(address: Address) -> socket.socket:
    """Connect from the machine's own network, through the user's proxy if one applies to this address."""
    proxy = urllib.request.getproxies().get("http" if address.port == 80 else "https")
    if is_loopback(address.host):
        host = "localhost" if address.host.endswith(".localhost") else address.host
        connection = http.client.HTTPConnection(host, address.port, CONNECT_S)
    elif proxy and not urllib.request.proxy_bypass(str(address)):
        url, headers = urlsplit(proxy if "://" in proxy else f"http://{proxy}"), {}
        if url.username:
            login = f"{unquote(url.username)}:{unquote(url.password or '')}"
            headers["Proxy-Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        connection = http.client.HTTPConnection(url.hostname or "", url.port, CONNECT_S)
        connection.set_tunnel(address.host, address.port, headers)
    else:
        connection = http.client.HTTPConnection(address.host, address.port, CONNECT_S)
    connection.connect()
    opened: socket.socket = connection.sock
    opened.settimeout(None)
    return opened


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
