"""Find a suite by name or path, and pick tasks from it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from .task import Instance, SuiteError, Task
from .validation import suggest

ENTRY_POINT_GROUP = "bimode.suites"

BUNDLED = {
    "core": "The article's four tasks, on local replicas",
    "stateful": "Two tasks that may favour a REPL: a slow load, and an exploration",
    "miniwob": "MiniWoB++, graded by its own reward (needs the miniwob extra)",
    "live": "The article's four tasks on the real sites (needs the network; not tried)",
}
"""Each is a subpackage with `TASKS`, imported only when it is asked for."""

_TASK_MEMBERS = ("name", "description", "seeded", "exclusive", "needs_network", "fingerprint", "setup")


def suite_names() -> list[str]:
    """The bundled suites, then those that installed packages add."""
    return [*BUNDLED, *sorted(entry_points(group=ENTRY_POINT_GROUP).names - BUNDLED.keys())]


def load_suite(spec: str, level: str | None = None) -> list[Task]:
    """The tasks of a named suite, a TOML or YAML suite file, or an Odysseys file."""
    path = Path(spec).expanduser()
    suffix = path.suffix.lower()
    if suffix == ".json":
        from .odysseys import load_odysseys

        return list(load_odysseys(path, level))
    if level is not None:
        raise SuiteError(f"Only an Odysseys file has levels, and {spec!r} is not one. Leave out the level.")
    if suffix in (".toml", ".yaml", ".yml"):
        from .declared import load_file

        return list(load_file(path))
    if spec in BUNDLED:
        return list(import_module(f".{spec}", __package__).TASKS)
    for entry_point in entry_points(group=ENTRY_POINT_GROUP, name=spec):
        return _load_entry_point(entry_point)
    raise SuiteError(
        f"No suite is named {spec!r}. {suggest(spec, suite_names())} "
        "A suite can also be the path of a .toml or .yaml suite file, or of Odysseys' .json file."
    )


def select(tasks: Sequence[Task], names: Iterable[str] | None) -> list[Task]:
    """The named tasks, each once, in the order of `names`. No names means all."""
    by_name = {task.name: task for task in tasks}
    wanted = list(dict.fromkeys(name.strip() for name in names or () if name.strip()))
    for name in wanted:
        if name not in by_name:
            raise SuiteError(f"This suite has no task named {name!r}. {suggest(name, by_name)}")
    return [by_name[name] for name in wanted or by_name]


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
