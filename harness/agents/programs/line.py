"""A user's agent command as a list of words. No shell reads it, so no task's text can become a command."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...errors import UsageError
from ...sandbox.programs import parts_of, search_path
from ...storage.redaction import mapped

MAX_FILE_BYTES = 2**20
"""A larger file is taken for an interpreter or for data, not for a prompt or a script."""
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
        # It runs in the scratch directory, while the user's paths are relative to where they stand.
        self.given = [words[0], *map(_anchored, words[1:])]
        self.program = words[0]
        if "/" in self.program:
            self.given[0] = self.program = os.path.abspath(os.path.expanduser(self.program))

    def check_program(self) -> None:
        if not shutil.which(self.program, path=search_path()):
            raise UsageError(f"The agent's program {self.program!r} was not found, or is not executable.")

    def files(self) -> list[Path]:
        """The files that it names: as a word, after `=` or `@`, or inside a script."""
        found = (Path(part) for part in parts_of(self.given) if os.path.isabs(part) and os.path.isfile(part))
        return [path for path in found if path.stat().st_size <= MAX_FILE_BYTES and os.access(path, os.R_OK)]

    def words(self, brief: str, fields: Mapping[str, str]) -> list[str]:
        return [brief if word == "{brief}" else filled(word, fields) for word in self.given]


def filled(data: Any, fields: Mapping[str, str]) -> Any:
    """With each placeholder in its texts replaced. Other braces stay as they are."""
    return mapped(data, lambda text: _FIELD.sub(lambda found: fields.get(found[1], found[0]), text))


def _anchored(word: str) -> str:
    path = os.path.expanduser(word)
    looks_like_path = "/" in word or (Path(word).suffix and os.path.isfile(path))
    return os.path.abspath(path) if looks_like_path and os.path.exists(path) else word
