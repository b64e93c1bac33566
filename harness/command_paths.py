"""Guess which words of a user's command are paths. Nothing marks them, so the file system decides."""

import os
import re
from collections.abc import Sequence
from pathlib import Path


def as_absolute_path(word: str, folder: Path) -> str | None:
    """Return the absolute path that `word` names, starting from `folder`, or None if it is not a path.

    A plain word such as `run` is never a path, even if a file has that name.
    """
    path = folder / word
    is_file_name = bool(Path(word).suffix) and os.path.isfile(path)
    if is_file_name or ("/" in word and os.path.exists(path)):
        return os.path.abspath(path)
    return None


def possible_paths(words: Sequence[str]) -> list[str]:
    """Return every piece of a command that could name a file or a program.

    That is each whole word, and each part of one, as in `--prompt=FILE`, `@FILE` or a `sh -c` script.
    """
    parts = (part for word in words for part in (word, *re.split(r"[\s=@<'\"()|;&]+", word)))
    return list(dict.fromkeys(filter(None, parts)))
