"""Build the URL fragment that opens given episodes in report.html. The page's scripts parse it."""

from urllib.parse import urlencode

from ..record import Key
from ..storage.folder import file_stem


def view_address(left: Key, right: Key | None = None, call: int | None = None) -> str:
    """Return the URL fragment that opens `left` beside `right`, scrolled to the call with index `call`.

    Without `right`, the viewer shows the counterpart of `left` in another arm.
    """
    fields = {
        "left": file_stem(left),
        "right": file_stem(right) if right else None,
        "call": None if call is None else call + 1,
    }
    return "#" + urlencode({name: value for name, value in fields.items() if value is not None})
