"""Decide whether an episode is sandboxed, and what its sandbox can read and reach."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bimode import tasks
from bimode.base.errors import UsageError
from bimode.base.hosts import Address, addresses_of
from bimode.base.text import decode
from bimode.tasks import Instance
from bimode.tasks.odysseys import ATTACHMENTS_FOLDER, LOGINS_FOLDER
from bimode.tasks.suites import is_folder, is_task_list, modules_of

from ..experiment import SUITE_SUFFIXES, Experiment
from ..experiment.agents import Player
from ..sandbox import bubblewrap
from ..sandbox.outside import Sandbox
from ..sandbox.programs import SharedPath, files_for_command, files_for_program
from ..sandbox.view import FileView

MAX_SCRIPT_BYTES = 2**21
_TASKS = [Path(tasks.__file__).parent.resolve(), Path(tasks.__file__).resolve().parent]
"""The folders of the bundled tasks. An editable install has the package in two places."""


class Needs(NamedTuple):
    """What an agent or an arm needs from outside its sandbox."""

    files: Sequence[SharedPath] = ()
    hosts: Collection[Address] = ()


def missing_sandbox(experiment: Experiment, player: Player) -> str:
    """Return an error message if this player needs a sandbox and the machine has none.

    Otherwise return "".
    """
    if experiment.no_sandbox or _is_trusted(player) or not (problem := bubblewrap.problem()):
        return ""
    what = "A replay of this run" if player.source == "replayed" else "A live agent"
    return (
        f"{what} runs commands, and this machine ({os.uname().nodename}) has no sandbox for them. {problem}\n"
        "Or add --no-sandbox, to let it run as you, with your files and your network."
    )


def _is_trusted(player: Player) -> bool:
    """Return whether a player may run without a sandbox on a machine that has none.

    The bundled recordings may. So may a suite's solutions, since the suite's own commands run as the user
    anyway.
    """
    if player.source == "replayed":
        return not player.recordings or any(map(Path(player.recordings).resolve().is_relative_to, _TASKS))
    return player.source == "scripted"


def open_sandbox(experiment: Experiment, player: Player, needs: Needs, has_network: bool = False) -> Sandbox:
    if problem := missing_sandbox(experiment, player):
        raise UsageError(problem)
    view = None if experiment.no_sandbox or bubblewrap.problem() else _view(experiment, needs)
    return Sandbox(view, has_network, [*needs.hosts, *allowed_by_user(experiment)])


def needed_by_command(words: Sequence[str], player: Player) -> list[SharedPath]:
    """Return the files to share so that a command can run.

    In a replay the command comes from the run folder, which may be someone else's. Then only a program on
    PATH is shared, so that the folder cannot choose which of the user's files its calls read.
    """
    if player.source == "replayed" and not _is_trusted(player):
        words = [program for program in words[:1] if "/" not in program]
    return list(files_for_command(words))


def allowed_by_user(experiment: Experiment) -> list[Address]:
    return [address for host in experiment.allow_host for address in sorted(addresses_of(host))]


def site_of(instance: Instance) -> list[Address]:
    """Return the addresses of the task's site. A user's own site may use both `localhost` and `127.0.0.1`."""
    with suppress(ValueError):  # Such as about:blank.
        site = Address.of_url(instance.origin or instance.start_url)
        other_name = {"127.0.0.1": "localhost", "localhost": "127.0.0.1"}.get(site.host)
        return [site, site._replace(host=other_name)] if other_name and not instance.origin else [site]
    return []


def _view(experiment: Experiment, needs: Needs) -> FileView:
    """Share what the agent needs, and hide the tasks, the suite, the recordings and the run folder."""
    suite = Path(experiment.suite).absolute()
    is_file = suite.suffix.lower() in SUITE_SUFFIXES and suite.is_file()
    view = FileView(look_for=suite.name if is_file else "")
    recordings = [Path(player.recordings) for player in experiment.players if player.recordings]
    view.hide(*_TASKS, experiment.out, *recordings)
    for module, package in modules_of(experiment.suite):
        view.hide(module)
        view.hide_unless_shared(package)
    if is_folder(experiment.suite):
        view.hide(suite)
    view.share(needs.files)
    view.share(share for path in experiment.allow_read for share in files_for_program(Path(path)))
    if not is_file:
        return view
    for copy in {suite, *view.found}:  # In a gate, the base branch's checkout has a copy of the suite.
        view.hide(copy)
        if is_task_list(copy):  # A list of tasks names no files but those in these two folders.
            view.hide_unless_shared(copy.with_name(ATTACHMENTS_FOLDER), copy.with_name(LOGINS_FOLDER))
        else:
            view.hide_unless_shared(copy.parent, *_named_in(copy, view))
    return view


def _named_in(suite: Path, view: FileView) -> set[Path]:
    """Return the files that a suite file mentions, directly or through its scripts.

    Normally the suite's whole folder is hidden. If the agent lives in that folder too, only these files are.
    """
    found, waiting = {suite}, [suite]
    while waiting:
        file = waiting.pop()
        for path in _paths_in(file, suite.parent, is_suite=file == suite):
            if not (path in found or suite.is_relative_to(path) or view.is_installed(path)):
                found.add(path)
                if path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES:
                    waiting.append(path)
    return found


def _paths_in(file: Path, folder: Path, is_suite: bool) -> Iterator[Path]:
    """Yield the existing paths that a file's words could name.

    In a script, a bare word counts only as a Python module.
    """
    with suppress(OSError):
        for word in set(re.findall(r"[\w.~@+/-]+", decode(file.read_bytes(), "replace"))):
            names = [word, f"{word}.py"] if is_suite or "." in word or "/" in word else [f"{word}.py"]
            paths = (Path(os.path.normpath(folder / os.path.expanduser(name))) for name in names)
            yield from filter(os.path.exists, paths)
