"""Find a suite by name or path, and pick tasks from it."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType

from bimode.base.errors import UsageError
from bimode.base.validation import suggest
from bimode.tasks.task import Instance, SuiteError, Task

ENTRY_POINT_GROUP = "bimode.suites"

BUNDLED = {
    "core": "The article's four tasks, on local replicas",
    "stateful": "Two tasks that may favour a REPL: a slow load, and an exploration",
    "wagtail": "An editor's six jobs in the real Wagtail admin (needs the wagtail extra)",
    "miniwob": "MiniWoB++, graded by its own reward (needs the miniwob extra)",
    "live": "The article's four tasks on the real sites (needs the network; not tried)",
}
"""Each is a subpackage with `TASKS`, imported only when it is asked for."""

_TASK_MEMBERS = ("name", "description", "seeded", "exclusive", "needs_network", "fingerprint", "setup")


def suite_names() -> list[str]:
    """The bundled suites, then those that installed packages add."""
    return [*BUNDLED, *sorted(entry_points(group=ENTRY_POINT_GROUP).names - BUNDLED.keys())]


def is_folder(spec: str, start: Path = Path()) -> bool:
    """A suite's name wins over a folder that happens to have it."""
    return bool(spec) and os.path.isdir(start / os.path.expanduser(spec)) and spec not in suite_names()


def is_task_list(path: Path) -> bool:
    """A suite in a `.json` file is a list of tasks in Odysseys' format."""
    return path.suffix.lower() == ".json"


def load_suite(spec: str, level: str | None = None) -> list[Task]:
    """Load a named suite, a suite file, an Odysseys file or a folder of WebArena-Infinity."""
    try:
        return _load_suite(spec, level)
    except SuiteError:
        raise
    except UsageError as error:  # One of the suite's files cannot be read or parsed.
        raise SuiteError(str(error)) from error


def _load_suite(spec: str, level: str | None) -> list[Task]:
    path = Path(spec).expanduser()
    if is_folder(spec):
        from bimode.tasks.webarena import load_checkout

        return list(load_checkout(path, level))
    if path.name == "real-tasks.json":
        raise SuiteError(f"{path} is part of an application of WebArena-Infinity. Give its folder.")
    if is_task_list(path):
        from bimode.tasks.odysseys import load_odysseys

        return list(load_odysseys(path, level))
    if level is not None:
        raise SuiteError(
            f"Only an Odysseys file and WebArena-Infinity have levels. Leave it out for {spec!r}."
        )
    if path.suffix.lower() in (".toml", ".yaml", ".yml"):
        from bimode.tasks.declared import load_file

        return list(load_file(path))
    if spec in BUNDLED:
        return list(import_module(f".{spec}", __package__).TASKS)
    for entry_point in entry_points(group=ENTRY_POINT_GROUP, name=spec):
        return _load_entry_point(entry_point)
    raise SuiteError(
        f"No suite is named {spec!r}. {suggest(spec, suite_names())} "
        "A suite can also be the path of a .toml or .yaml suite file, of Odysseys' .json file, or of a "
        "checkout of WebArena-Infinity."
    )


def modules_of(spec: str) -> Iterator[tuple[Path, Path]]:
    """For a suite from an installed package: where its module lies, and the top of that package."""
    for entry_point in _entry_points_named(spec):
        module, top = map(import_module, (entry_point.module, entry_point.module.partition(".")[0]))
        yield from zip(_places(module), _places(top), strict=False)


@cache
def _entry_points_named(spec: str) -> list[EntryPoint]:
    return [] if spec in BUNDLED else list(entry_points(group=ENTRY_POINT_GROUP, name=spec))


def _places(module: ModuleType) -> list[Path]:
    return [Path(place) for place in getattr(module, "__path__", [module.__file__])]


def select(tasks: Sequence[Task], names: Iterable[str] | None) -> list[Task]:
    """The named tasks, each once, in the order of `names`. No names means all.

    What is no task's name picks those that have it before or after a dot, as `gmail` does `gmail.task_e1`.
    """
    by_part = defaultdict(list)
    for task in tasks:
        for part in task.name.split("."):
            by_part[part].append(task)
    by_name = by_part | {task.name: [task] for task in tasks}
    wanted = [name.strip() for name in names or () if name.strip()]
    for name in wanted:
        if name not in by_name:
            raise SuiteError(f"This suite has no task named {name!r}. {suggest(name, by_name)}")
    return list({task.name: task for name in wanted for task in by_name[name]}.values() or tasks)


def sample(tasks: Sequence[Task], size: int | None, seed: int | None = None) -> list[Task]:
    """It depends on the names and the seed alone, and a larger sample holds every smaller one."""
    ranked = sorted(tasks, key=lambda task: hashlib.sha256(f"{seed or 0} {task.name}".encode()).digest())
    drawn = {task.name for task in ranked[:size]}
    return [task for task in tasks if task.name in drawn]


def declared_secrets(tasks: Iterable[Task]) -> dict[str, str]:
    """Those that are known before a task is set up, as a suite file's are."""
    return {name: os.environ.get(name, "") for task in tasks for name in getattr(task, "secrets", ())}


def unmet_needs(tasks: Iterable[Task]) -> dict[str, str]:
    """Say what each task needs, such as a login, that it has not been given. A task tells by its `lacks`."""
    lacking = {task.name: task.lacks() for task in tasks if hasattr(task, "lacks")}
    return {name: "; and ".join(needs) for name, needs in lacking.items() if needs}


def can_pass_untouched(task: Task) -> bool:
    """A task says that it cannot, with this attribute, to be spared a trial before a paid run."""
    return getattr(task, "can_pass_untouched", True)


def rehearse(task: Task, seed: int | None) -> AbstractContextManager[Instance]:
    """An instance to look at. A task whose set-up may change a real system has a `rehearse` that does not."""
    return getattr(task, "rehearse", task.setup)(seed)


def _load_entry_point(entry_point: EntryPoint) -> list[Task]:
    place = f"Suite {entry_point.name!r} (entry point {entry_point.value})"
    try:
        found = entry_point.load()
        found = found() if callable(found) else found
        tasks: list[Task] = list(found) if isinstance(found, Iterable) else [found]
    except Exception as error:
        raise SuiteError(f"{place} failed to load: {type(error).__name__}: {error}") from error
    if not tasks:
        raise SuiteError(f"{place} has no tasks.")
    for task in tasks:
        if missing := [member for member in _TASK_MEMBERS if not hasattr(task, member)]:
            raise SuiteError(f"{place}: {task!r} is not a bimode.tasks.Task; it lacks {', '.join(missing)}.")
    name, count = Counter(task.name for task in tasks).most_common(1)[0]
    if count > 1:
        raise SuiteError(f"{place} has {count} tasks named {name!r}. Give each its own name.")
    return tasks
