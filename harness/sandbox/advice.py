"""Tell the user which option gives a failed program what the sandbox kept from it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..hosts import Address
from .outside import Sandbox

MOST_NAMED = 3
_PATH = re.compile(r"(?<![\w/.])/[\w.@+/-]*[\w-]")
_NOT_FOUND = re.compile(r"([\w.+-]+)['’]?: (?:command not found|not found|No such file)")
_LOCAL_PORT = re.compile(r"(?:127\.0\.0\.1|localhost)['\"]?(?::|,? port[ =])(\d{1,5})\b")
_IN_GENERAL = (
    "It ran in a sandbox. If it lacks a file or a server there, add --allow-read PATH or --allow-host HOST."
)


def advice(sandbox: Sandbox, said: str) -> str:
    """A sentence to follow a program's last words. Empty if nothing was kept from it."""
    if not sandbox.view:
        return ""
    flags = [f"--allow-read {shlex.quote(str(path))}" for path in _absent_paths(sandbox, said)]
    flags += [f"--allow-host {address}" for address in _unreached(sandbox, said)]
    if not flags:
        return f"\n{_IN_GENERAL}"
    return f"\nIts sandbox lacks what it asked for. If it should have that, add: {' '.join(flags)}"


def _absent_paths(sandbox: Sandbox, said: str) -> Iterator[Path]:
    """What it names that the machine has and the sandbox does not."""
    assert sandbox.view
    programs = filter(None, map(shutil.which, _NOT_FOUND.findall(said)))
    named = dict.fromkeys(Path(text) for text in [*programs, *_PATH.findall(said)] if os.path.exists(text))
    absent = [path for path in named if not (sandbox.view.shows(path) or path.is_relative_to(sandbox.folder))]
    yield from [path for path in absent if sandbox.view.can_share(path)][:MOST_NAMED]


def _unreached(sandbox: Sandbox, said: str) -> list[Address]:
    network = sandbox.network
    if not network.is_separate:
        return []
    ports = [int(port) for port in _LOCAL_PORT.findall(said) if not network.serves(int(port))]
    return [*network.refused, *(Address("127.0.0.1", port) for port in dict.fromkeys(ports))][:MOST_NAMED]
