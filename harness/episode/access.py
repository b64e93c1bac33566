"""Decide whether an episode is sandboxed, and what its sandbox can read and reach."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bimode import tasks
from bimode.tasks import Instance
from bimode.tasks.suites import is_folder, modules_of
from bimode.tasks.text import decode

from ..errors import UsageError
from ..experiment import SUITE_SUFFIXES, Experiment
from ..experiment.settings import Player
from ..hosts import Address, addresses_of
from ..sandbox import bubblewrap
from ..sandbox.outside import Sandbox
from ..sandbox.programs import Share, named_by, needed_by
from ..sandbox.view import View

MAX_SCRIPT_BYTES = 2**21
_TASKS = [Path(tasks.__file__).parent.resolve(), Path(tasks.__file__).resolve().parent]
"""An editable install has the package twice."""


class Needs(NamedTuple):
    """What an agent or an arm needs from outside its sandbox."""

    files: Sequence[Share] = ()
    hosts: Collection[Address] = ()


def missing_sandbox(experiment: Experiment, player: Player) -> str:
    """What to tell the user if this player needs a sandbox and the machine has none. Otherwise empty."""
    if experiment.no_sandbox or _is_trusted(player) or not (problem := bubblewrap.problem()):
        return ""
    what = "A replay of this run" if player.source == "replayed" else "A live agent"
    return (
        f"{what} runs commands, and this machine ({os.uname().nodename}) has no sandbox for them. {problem}\n"
        "Or add --no-sandbox, to let it run as you, with your files and your network."
    )


def _is_trusted(player: Player) -> bool:
    """Our own recordings are, and a suite's solutions, since the suite's commands run as the user too."""
    if player.source == "replayed":
        return not player.recordings or any(map(Path(player.recordings).resolve().is_relative_to, _TASKS))
    return player.source == "scripted"


def open_sandbox(experiment: Experiment, player: Player, needs: Needs, has_network: bool = False) -> Sandbox:
    if problem := missing_sandbox(experiment, player):
        raise UsageError(problem)
    view = None if experiment.no_sandbox or bubblewrap.problem() else _view(experiment, needs)
    return Sandbox(view, has_network, [*needs.hosts, *allowed_by_user(experiment)])


def needed_by_command(words: Sequence[str], player: Player) -> list[Share]:
    """A replay's commands come with the run folder, which must not choose what its own calls can read."""
    if player.source == "replayed" and not _is_trusted(player):
        words = [program for program in words[:1] if "/" not in program]
    return list(named_by(words))


def allowed_by_user(experiment: Experiment) -> list[Address]:
    return [address for host in experiment.allow_host for address in sorted(addresses_of(host))]


def site_of(instance: Instance) -> list[Address]:
    """The task's site. A user's own may call itself by either name for this machine."""
    with suppress(ValueError):  # Such as about:blank.
        site = Address.of_url(instance.origin or instance.start_url)
        other_name = {"127.0.0.1": "localhost", "localhost": "127.0.0.1"}.get(site.host)
        return [site, site._replace(host=other_name)] if other_name and not instance.origin else [site]
    return []


def _view(experiment: Experiment, needs: Needs) -> View:
    suite = Path(experiment.suite).absolute()
    is_file = suite.suffix.lower() in SUITE_SUFFIXES and suite.is_file()
    view = View(look_for=suite.name if is_file else "")
    recordings = [Path(player.recordings) for player in experiment.players if player.recordings]
    view.hide(*_TASKS, experiment.out, *recordings)
    for module, package in modules_of(experiment.suite):
        view.hide(module)
        view.hide_unless_shared(package)
    if is_folder(experiment.suite):
        view.hide(suite)
    view.share(needs.files)
    view.share(share for path in experiment.allow_read for share in needed_by(Path(path)))
    for copy in {suite, *view.found} if is_file else ():  # A gate has the base branch's checkout too.
        view.hide(copy)
        if copy.suffix.lower() != ".json":  # A list of tasks has no files of its own.
            view.hide_unless_shared(copy.parent, *_named_in(copy, view))
    return view


def _named_in(suite: Path, view: View) -> set[Path]:
    """The files that a suite file names, and those that they name in turn: its site, checks and data.

    Its whole folder is hidden as a rule. These stay hidden where the agent lives in that folder too.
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
    """In a script, a plain word counts only as a module's name, and not as a folder's."""
    with suppress(OSError):
        for word in set(re.findall(r"[\w.~@+/-]+", decode(file.read_bytes(), "replace"))):
            names = [word, f"{word}.py"] if is_suite or "." in word or "/" in word else [f"{word}.py"]
            paths = (Path(os.path.normpath(folder / os.path.expanduser(name))) for name in names)
            yield from filter(os.path.exists, paths)
