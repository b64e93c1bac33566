"""Read a text file as people save it: with a byte-order mark, as UTF-16, or with any line ending."""

import json
from pathlib import Path

from .errors import UsageError

MAX_BYTES = 20 * 2**20


def decode(data: bytes, errors: str = "strict", encoding: str | None = None) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, or the given `encoding`, and turn every line ending into a newline."""
    text = data.decode(encoding or json.detect_encoding(data), errors)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}. Check the path.") from error
    if len(data) > max_bytes:
        raise UsageError(f"{path}: larger than the limit of {max_bytes / 2**20:g} MiB. Split the file.")
    return data


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    try:
        text = decode(read_bytes(path, max_bytes))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{path}:{line}: byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}. "
            "Save the file as UTF-8."
        ) from error
    if "\0" in text:
        raise UsageError(f"{path}: not a text file (it holds NUL bytes). Save it as UTF-8 text.")
    return text
