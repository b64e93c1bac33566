"""MiniWoB++: the pages of the `miniwob` package, seeded and graded by their own raw reward."""

from bimode.tasks.miniwob.task import find_tasks

TASKS = find_tasks()
