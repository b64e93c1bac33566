"""When a program fails in the sandbox, suggest the `--allow-read` or `--allow-host` that it may need."""

import os
import re
import shlex
import shutil
from pathlib import Path

from .network import LOOPBACK, Network
from .outside import Sandbox
from .view import FileView

MAX_SUGGESTIONS = 3
_PATH = re.compile(r"(?<![\w/.])/[\w.@+/-]*[\w-]")
_NOT_FOUND = re.compile(r"([\w.+-]+)['’]?: (?:command not found|not found|No such file)")
_LOCAL_PORT = re.compile(r"(?:127\.0\.0\.1|localhost)['\"]?(?::|,? port[ =])(\d{1,5})\b")
_UNKNOWN_HOST = re.compile(r"(?:ENOTFOUND|EAI_AGAIN|resolve host:) ([\w.-]+)")
_IN_GENERAL = (
    "It ran in a sandbox. If it lacks a file or a server there, add --allow-read PATH or --allow-host HOST."
)
_READ_ONLY = "In its sandbox it can write only to its working directory, $HOME and $TMPDIR."


def advice(sandbox: Sandbox, output: str) -> str:
    """Return a sentence to print after a failed program's `output`. It is empty without a sandbox."""
    if not sandbox.view:
        return ""
    refused = [f"--allow-host {address}" for address in sandbox.network.refused[:MAX_SUGGESTIONS]]
    if flags := [*flags_asked_for(sandbox, output), *refused]:
        return f"\nIts sandbox lacks what it asked for. If it should have that, add: {' '.join(flags)}"
    return f"\n{_READ_ONLY if 'read-only file system' in output.lower() else _IN_GENERAL}"


def flags_asked_for(sandbox: Sandbox, output: str) -> list[str]:
    """Return an `--allow-read` or `--allow-host` flag for files and hosts that the sandbox lacks.

    Only those that `output` mentions are considered, up to `MAX_SUGGESTIONS` of each kind.
    """
    if not sandbox.view:
        return []
    flags = [
        f"--allow-read {shlex.quote(str(path))}" for path in _absent_paths(sandbox, sandbox.view, output)
    ]
    return flags + [f"--allow-host {host}" for host in _unreached(sandbox.network, output)]


def _absent_paths(sandbox: Sandbox, view: FileView, output: str) -> list[Path]:
    programs = filter(None, map(shutil.which, _NOT_FOUND.findall(output)))
    named = dict.fromkeys(Path(text) for text in [*programs, *_PATH.findall(output)] if os.path.exists(text))
    own = (sandbox.folder, Path("/dev"), Path("/proc"))
    absent = [path for path in named if not (view.shows(path) or any(map(path.is_relative_to, own)))]
    return [path for path in absent if view.can_share(path)][:MAX_SUGGESTIONS]


def _unreached(network: Network, output: str) -> list[str]:
    if not network.is_isolated:
        return []
    ports = [f"{LOOPBACK}:{port}" for port in _LOCAL_PORT.findall(output) if not network.serves(int(port))]
    return list(dict.fromkeys([*_UNKNOWN_HOST.findall(output), *ports]))[:MAX_SUGGESTIONS]
