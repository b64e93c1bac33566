"""Parse a user's agent command into words. No shell reads it, so a task's text can never become a command."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bimode.base.errors import UsageError

from ...command_paths import as_absolute_path, possible_paths
from ...sandbox.programs import search_path
from ...storage.redaction import map_strings

MAX_FILE_BYTES = 2**20
"""A larger file is assumed to be an interpreter or data, and not a prompt or a script."""
_FIELD = re.compile(r"(?<!\$)\{(\w+)\}")
_FOR_A_SHELL = re.compile(r"(\|\|?|&&?|;|\d?[<>].*|\$[({A-Za-z_].*|`.*)", re.S)


class CommandLine:
    def __init__(self, text: str) -> None:
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise UsageError(f"Cannot read the agent's command: {error}.") from error
        if not words:
            raise UsageError("The command agent needs a command, such as --command 'python my_agent.py'.")
        for before, word in zip(["", *words], words, strict=False):
            script = bool(re.fullmatch(r"-[a-z]*c", before))
            if "{brief}" in word and (word != "{brief}" or (script and words[0].endswith("sh"))):
                raise UsageError(
                    "{brief} must be a word by itself, so that it stays data. "
                    'In a script, read standard input or "$BIMODE_BRIEF_FILE".'
                )
            if _FOR_A_SHELL.fullmatch(word) and not script:
                raise UsageError(
                    f"No shell reads the agent's command, so {word!r} would not work. Use sh -c '...'."
                )
        # The command runs in the scratch folder, but the user wrote its paths relative to their own.
        self.given = [words[0], *map(_absolute_if_path, words[1:])]
        self.program = words[0]
        if "/" in self.program:
            self.given[0] = self.program = os.path.abspath(os.path.expanduser(self.program))

    def check_program(self) -> None:
        if not shutil.which(self.program, path=search_path()):
            raise UsageError(f"The agent's program {self.program!r} was not found, or is not executable.")

    def files(self) -> list[Path]:
        """Return the small readable files that the command mentions, such as its script and its prompt."""
        found = (
            Path(part) for part in possible_paths(self.given) if os.path.isabs(part) and os.path.isfile(part)
        )
        return [path for path in found if path.stat().st_size <= MAX_FILE_BYTES and os.access(path, os.R_OK)]

    def words(self, brief: str, fields: Mapping[str, str]) -> list[str]:
        return [brief if word == "{brief}" else fill_placeholders(word, fields) for word in self.given]


def fill_placeholders(data: Any, fields: Mapping[str, str]) -> Any:
    """Replace each known `{name}` in the data's strings. Other braces stay as they are."""
    return map_strings(data, lambda text: _FIELD.sub(lambda found: fields.get(found[1], found[0]), text))


def _absolute_if_path(word: str) -> str:
    return as_absolute_path(os.path.expanduser(word), Path.cwd()) or word
