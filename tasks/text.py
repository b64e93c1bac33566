"""Read a text file as people save it: with a byte-order mark, as UTF-16, or with any line ending."""

import json
from pathlib import Path

from .task import SuiteError

MAX_BYTES = 20 * 2**20


def decode(data: bytes, errors: str = "strict", encoding: str | None = None) -> str:
    """UTF-8, 16 or 32 unless `encoding` names another, with `\\n` for every line ending."""
    text = data.decode(encoding or json.detect_encoding(data), errors)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise SuiteError(f"{path}: cannot be read: {error.strerror}. Check the path.") from error
    if len(data) > max_bytes:
        raise SuiteError(f"{path}: larger than the limit of {max_bytes / 2**20:g} MiB. Split the file.")
    return data


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    try:
        text = decode(read_bytes(path, max_bytes))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SuiteError(
            f"{path}:{line}: byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}. "
            "Save the file as UTF-8."
        ) from error
    if "\0" in text:
        raise SuiteError(f"{path}: not a text file (it holds NUL bytes). Save it as UTF-8 text.")
    return text
