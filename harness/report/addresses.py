"""The address of a view in report.html. The page's scripts read it."""

from urllib.parse import urlencode

from ..record import Key
from ..storage.folder import file_stem


def view_address(left: Key, right: Key | None = None, call: int | None = None) -> str:
    """`call` is an index into the left episode's calls. Without `right`, the viewer finds its pair."""
    fields = {
        "left": file_stem(left),
        "right": file_stem(right) if right else None,
        "call": None if call is None else call + 1,
    }
    return "#" + urlencode({name: value for name, value in fields.items() if value is not None})
