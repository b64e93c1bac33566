"""Turn pydantic's validation errors into one short message that names the key and the cause."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel, ValidationError

Keys = Sequence[str | int]

_CAUSES = {
    "missing": "is missing. Add it.",
    "model_type": "must be a table of keys and values.",
    "dict_type": "must be a table of keys and values.",
    "list_type": "must be a list (in TOML, a list of tables has [[double brackets]]).",
}


class Problem(NamedTuple):
    """What is wrong with some data, and the path of keys that leads to it."""

    keys: Keys
    cause: str

    def __str__(self) -> str:
        """Format it as `tasks[2].promt: unknown key.` List positions count from 1."""
        place = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        return f"{place.lstrip('.')}: {self.cause}" if place else self.cause


def first_problem(error: ValidationError, model: type[BaseModel], top_keys: Collection[str] = ()) -> Problem:
    """Pick the error to show the user.

    `top_keys` are the keys that the user may write at the top level, if they differ from the model's fields.
    """
    # A misspelt key also leaves a required one missing; the misspelling is the cause.
    first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    keys = first["loc"]
    if first["type"] == "extra_forbidden":
        known = top_keys if top_keys and len(keys) == 1 else _table_at(model, keys[:-1]).model_fields
        return Problem(keys, f"unknown key. {suggest(str(keys[-1]), known)}")
    if first["input"] is None and first["type"] not in _CAUSES:
        return Problem(keys, "is empty. Fill it in or remove it.")
    return Problem(keys, _CAUSES.get(first["type"], first["msg"].removeprefix("Value error, ") + "."))


def suggest(name: str, known: Collection[str], most: int = 20) -> str:
    """Return advice for a misspelt name: the closest known name, or else a list of them."""
    if close := get_close_matches(name.lower(), known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from {', '.join(list(known)[:most])}{' and more' if len(known) > most else ''}."


def _table_at(kind: Any, keys: Keys) -> Any:
    """Return the model that `keys` lead to, through optional fields, lists and mappings."""
    for key in keys:
        if get_origin(kind) is None:
            kind = kind.model_fields[key].annotation
        elif get_origin(kind) is dict:
            kind = get_args(kind)[1]
        else:
            kind = get_args(kind)[0]
        if type(None) in get_args(kind):
            kind = get_args(kind)[0]
    return kind
