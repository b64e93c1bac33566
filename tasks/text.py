"""Read a text file as people save it: with a byte-order mark, as UTF-16, or with any line ending."""

import codecs
from pathlib import Path

from .task import SuiteError

MAX_BYTES = 20 * 2**20

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """The file's text, with `\\n` for every line ending."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise SuiteError(f"{path}: cannot be read: {error.strerror}. Check the path.") from error
    if len(data) > max_bytes:
        raise SuiteError(f"{path}: larger than the limit of {max_bytes / 2**20:g} MiB. Split the file.")
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SuiteError(
            f"{path}:{line}: byte 0x{data[error.start]:02x} is not valid {error.encoding.upper()}. "
            "Save the file as UTF-8."
        ) from error
    if "\0" in text:
        raise SuiteError(f"{path}: not a text file (it holds NUL bytes). Save it as UTF-8 text.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of the first character.
    if data[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if data[:1] == b"\0" else "utf-8"
