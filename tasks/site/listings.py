"""The server's side of lists: one item by id, a page of results, and a combobox's suggestions."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


Item = TypeVar("Item")
Found = TypeVar("Found", bound=_Identified)


def find(items: Iterable[Found], request: Request) -> Found:
    """The item that the path's `{id}` names, or a 404."""
    for item in items:
        if item.id == request.path_params["id"]:
            return item
    raise HTTPException(404, "There is nothing at this address.")


def page_of(items: Sequence[Item], request: Request, size: int) -> tuple[Sequence[Item], dict[str, int]]:
    """The items of the requested page, and the counts that results.js shows."""
    pages = max(1, math.ceil(len(items) / size))
    asked = request.query_params.get("page", "")
    page = min(max(int(asked), 1), pages) if re.fullmatch(r"[0-9]{1,6}", asked) else 1
    return items[(page - 1) * size : page * size], {"total": len(items), "page": page, "pages": pages}


def suggest(labels: Mapping[str, str], request: Request) -> list[dict[str, str]]:
    """The options, from labels by value, that hold every word typed so far."""
    words = re.findall(r"\w+", request.query_params.get("q", "").casefold())
    matches = [value for value, label in labels.items() if all(word in label.casefold() for word in words)]
    return [{"value": value, "label": labels[value]} for value in matches[:8]]
