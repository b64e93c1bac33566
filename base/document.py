"""Parse a TOML or YAML file, and say on which line a value stands."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from bimode.base.nesting import MAX_DEPTH, TOO_DEEP, is_too_deep
from bimode.base.text import read_text
from bimode.base.validation import Keys, Problem

from .errors import UsageError

MAX_BYTES = 2 * 2**20

_TOML_STATEMENT = re.compile(r"""^[ \t]*(\[|[\w."'-]+[ \t]*=)""", re.MULTILINE)
_TOML_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?>(?:[^"\\\n]|\\.)*)"|'[^'\n]*+')[ \t]*+"""
_TOML_DEEP_KEY = re.compile(f"(?:{_TOML_KEY_PART}){{{MAX_DEPTH}}}")


class _Loader(yaml.SafeLoader):
    """Keeps scalars as typed, so that the answers `no`, `010` and `12:30` stay text, and refuses repeats."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        # Merged keys may be overridden. They stand earlier in the file than the mapping that merges them.
        own = [key for key, _ in node.value if key.start_mark.index >= node.start_mark.index]
        seen = set()
        for key in own:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


class Document:
    """A parsed TOML or YAML file. Its content is in `data`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path, MAX_BYTES)
        self._is_toml = path.suffix.lower() == ".toml"
        # tomllib needs memory that grows with the square of a dotted key's length.
        if self._is_toml and (key := _TOML_DEEP_KEY.search(self._text)):
            line = self._text.count("\n", 0, key.start()) + 1
            raise UsageError(f"{path}:{line}: a key is {TOO_DEEP}.")
        try:
            self.data = tomllib.loads(self._text) if self._is_toml else yaml.load(self._text, _Loader)
        except tomllib.TOMLDecodeError as error:
            found = re.search(r"at line (\d+)", str(error))
            line = int(found[1]) if found else self._text.rstrip().count("\n") + 1
            raise self._syntax_error("TOML", line, str(error)) from error
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise self._syntax_error("YAML", line, str(error.problem)) from error
        except (yaml.YAMLError, ValueError) as error:
            raise UsageError(f"{path}: cannot be parsed: {error}") from error
        except RecursionError:
            raise UsageError(f"{path}: {TOO_DEEP}.") from None
        if is_too_deep(self.data):
            raise UsageError(f"{path}: {TOO_DEEP}.")

    def _syntax_error(self, language: str, line: int, cause: str) -> UsageError:
        text = "".join(self._text.split("\n")[line - 1 : line])
        if re.search("[“”‘’]", text):
            cause += ". Replace the curly quotes with straight ones"
        elif "\xa0" in self._text:
            cause += ". Replace the no-break spaces with plain ones"
        return UsageError(f"{self.path}:{line}: not valid {language}: {cause}.")

    def error(self, keys: Keys, cause: str) -> UsageError:
        """Build an error with the line of `keys`, or of the nearest enclosing key that the file has."""
        present = keys[: _depth(self.data, keys)]
        line = self._toml_line(present) if self._is_toml else self._yaml_line(present)
        return UsageError(f"{self.path}:{line}: {Problem(keys, cause)}")

    def _yaml_line(self, keys: Keys) -> int:
        node: Any = yaml.compose(self._text, _Loader)
        line = 0
        for key in keys:
            if isinstance(key, int):
                marked = node = node.value[key]
            elif pair := next((pair for pair in node.value if pair[0].value == key), None):
                marked, node = pair
            else:
                break
            line = marked.start_mark.line
        return line + 1

    def _toml_line(self, keys: Keys) -> int:
        # tomllib keeps no positions, so find the statement after which the file first holds the key.
        starts = [0, *(match.start() for match in _TOML_STATEMENT.finditer(self._text)), len(self._text)]

        def parse_before(index: int) -> tuple[int, object]:
            while True:
                try:
                    return starts[index], tomllib.loads(self._text[: starts[index]])
                except tomllib.TOMLDecodeError:  # The cut fell inside a string or an array.
                    index -= 1

        after = bisect_left(range(len(starts)), len(keys), key=lambda i: _depth(parse_before(i)[1], keys))
        return self._text.count("\n", 0, parse_before(max(after - 1, 0))[0]) + 1


def _depth(data: Any, keys: Keys) -> int:
    """Return how many of `keys` can be followed into `data`."""
    for depth, key in enumerate(keys):
        if isinstance(data, str):
            return depth
        try:
            data = data[key]
        except (LookupError, TypeError):
            return depth
    return len(keys)
