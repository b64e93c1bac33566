"""Parse hosts and ports, as a URL or `--allow-host` names them."""

import ipaddress
import re
from typing import NamedTuple, Self
from urllib.parse import urlsplit

_PORTS = {"http": 80, "https": 443}


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def of_url(cls, url: str) -> Self:
        """Return the URL's host and port. Raises ValueError unless it is an HTTP URL with a valid host."""
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        if parts.scheme not in _PORTS or not re.fullmatch(r"[\w.-]+|[\da-f:.]+", host):
            raise ValueError(url)
        return cls(host, parts.port or _PORTS[parts.scheme])

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def addresses_of(text: str) -> set[Address]:
    """Return the address in a URL or `HOST:PORT`. A bare host stands for its ports 80 and 443."""
    urls = [text] if "://" in text else [f"{scheme}://{text}" for scheme in _PORTS]
    try:
        return set(map(Address.of_url, urls))
    except ValueError:
        raise ValueError(
            f"{text!r} is not a host. Write it as api.example.com or 127.0.0.1:8080, with no wildcard"
        ) from None


def is_loopback(host: str) -> bool:
    """Return whether the name or IP address means this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
