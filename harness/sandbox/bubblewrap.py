"""Build the bubblewrap command for a sandbox, and diagnose a machine on which it does not work."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from bimode.runtime import chromium
from bimode.runtime.home import Unavailable

from .view import FileView, is_readable

MAX_SIBLINGS = 64
"""The most entries that a folder may have for `_rebuild_parents` to share them one by one.

Each needs a mount, and the time to mount them grows with the square of their number.
"""
_SETTINGS = Path("/proc/sys")


def command(
    view: FileView, writable: Sequence[Path] = (), extra: Mapping[Path, Path] = {}, has_network: bool = False
) -> list[str]:
    """Return the words that go before a program's command.

    `extra` maps a path inside to a file to show there.
    """
    words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    if has_network:
        words.append("--share-net")
    words += ["--proc", "/proc", "--dev", "/dev"]
    mounts, read_only = _mounts(view)
    words += mounts
    for folder in writable:
        words += ["--bind", str(folder), str(folder)]
    for inside, outside in extra.items():
        words += ["--ro-bind", str(outside), str(inside)]
    for folder in (*read_only, Path("/")):
        words += ["--remount-ro", str(folder)]
    return [*words, "--chdir", "/", "--"]


def _mounts(view: FileView) -> tuple[list[str], list[Path]]:
    """Return the mount options for the view, and the folders to make read-only afterwards."""
    rules, links = view.rules(), dict(view.links)
    rebuilt = _rebuild_parents(rules, links)
    # Programs expect to write in these. Each is empty, and is gone with the sandbox.
    temporary = {Path("/tmp").resolve(), Path.home().resolve()} - {Path("/")}
    rules |= dict.fromkeys(temporary, False)
    words, read_only = [], []
    for path in sorted(rules):
        is_inherited = is_readable(path.parent, rules)
        if rules[path]:
            if not is_inherited:
                words += ["--ro-bind-try", str(path), str(path)]
        elif path in temporary:
            words += ["--tmpfs", str(path)]
        elif path in rebuilt or (is_inherited and path.is_dir()):
            words += ["--tmpfs", str(path)]
            read_only.append(path)
        elif is_inherited:
            words += ["--ro-bind", os.devnull, str(path)]
    for path, text in links.items():
        if not is_readable(path.parent, rules):
            words += ["--symlink", text, str(path)]
    return words, read_only


def _rebuild_parents(rules: dict[Path, bool], links: dict[Path, str]) -> set[Path]:
    """Remove hidden paths from a shared folder, by sharing its other entries one by one.

    Updates `rules` and `links`, and returns the replaced folders. In a folder with too many entries for this,
    a hidden file is unreadable and a hidden folder is empty.
    """
    rebuilt = set()
    hidden = [path for path, readable in rules.items() if not readable]
    for parent in {path.parent for path in hidden if is_readable(path.parent, rules)}:
        with suppress(OSError):
            if len(entries := list(parent.iterdir())) <= MAX_SIBLINGS:
                links |= {entry: os.readlink(entry) for entry in entries if entry.is_symlink()}
                for entry in entries:
                    if not entry.is_symlink():
                        rules.setdefault(entry, True)
                rebuilt.add(parent)
    rules |= dict.fromkeys(rebuilt, False)
    return rebuilt


@cache
def problem() -> str:
    """Explain why this machine cannot run a sandbox, and how to fix that. Returns "" if it can."""
    if sys.platform != "linux":
        return "It needs bubblewrap, which only Linux has. Run bimode in a Linux virtual machine."
    if not shutil.which("bwrap"):
        return (
            "bubblewrap is not installed. Install it with `apt-get install bubblewrap`, "
            "`dnf install bubblewrap` or `conda install -c conda-forge bubblewrap`."
        )
    view = FileView()
    if error := _failure(view, "/bin/sh", "-c", ":"):
        return f"bubblewrap does not work here ({error}). {_advice()}"
    with suppress(Unavailable):  # A missing Chromium is reported when the browser is started.
        if error := _failure(view, chromium.find(), "--version"):
            return (
                f"{chromium.find()} does not run in it ({error}), as no snap or Flatpak does. "
                "Run `playwright install chromium`, and name that one in BIMODE_CHROMIUM."
            )
    return ""


def _failure(view: FileView, *words: str) -> str:
    """Run a command in a sandbox, and return its error message, or "" if it succeeds."""
    env = {"PATH": os.defpath, "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
    done = subprocess.run([*command(view), *words], capture_output=True, text=True, env=env)
    if done.returncode == 0:
        return ""
    return done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"


def _is_container() -> bool:
    marks = ("/.dockerenv", "/run/.containerenv")
    return any(map(os.path.exists, marks)) or "KUBERNETES_SERVICE_HOST" in os.environ


def _advice() -> str:
    if _is_container():
        return (
            "A container must be allowed to make namespaces. For Docker, add: --security-opt "
            "seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
        )
    for name, forbids, allows in (
        ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
        ("kernel.unprivileged_userns_clone", "0", "1"),
        ("user.max_user_namespaces", "0", "15000"),
    ):
        with suppress(OSError):
            if (_SETTINGS / name.replace(".", "/")).read_text().strip() == forbids:
                return f"The kernel forbids user namespaces. Allow them with: sudo sysctl -w {name}={allows}"
    return "The kernel must let this user make user, mount, process and network namespaces."
