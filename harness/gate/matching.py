"""Line up two runs for the gate: which arms face each other, and what else changed between the runs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from bimode.base.errors import UsageError

from ..analysis.loading import Run, arm_named, arms_of, choose_baseline
from ..analysis.pairs import distinct, split_by_player
from ..storage.manifest import changed_settings
from ..terminal import join_first


class Match(NamedTuple):
    """One arm's episodes in the base run, and those that they are compared with in the new run."""

    name: str
    base: pd.DataFrame
    new: pd.DataFrame


def match_runs(base: Run, new: Run, arms: tuple[str, str] | None = None) -> list[Match]:
    """Match each arm of `base` with the arm of the same name in `new`, once for each model.

    If `arms` is given, only those two are matched. It has the base's arm first.
    """
    base, new = _respell_tasks(base, base), _respell_tasks(new, base)
    _refuse_changed_tasks(base, new)
    matches = []
    for ours, theirs in [arms] if arms else [(arm, arm) for arm in arms_of(base)]:
        ours = arm_named(ours, arms_of(base))
        try:
            theirs = arm_named(theirs, arms_of(new))
        except UsageError as error:
            raise UsageError(f"NEW lacks an arm. {error} Run it, or choose arms with --base-arm.") from None
        before, after = _by_model(base, ours), _by_model(new, theirs)
        if len(before) == len(after) == 1:
            before, after = ({"": next(iter(side.values()))} for side in (before, after))
        if before.keys() != after.keys():
            models = " against ".join(", ".join(sorted(side)) or "one model" for side in (before, after))
            raise UsageError(f"The models of {ours} do not match: {models}. Compare runs of the same models.")
        for model in before:
            name = ours if ours.lower() == theirs.lower() else f"{theirs} against {ours}"
            matches.append(Match(name + (f" ({model})" if model else ""), before[model], after[model]))
            _refuse_missing_tasks(matches[-1])
    if not matches:
        raise UsageError("BASE has no episodes to compare with.")
    return matches


def _respell_tasks(run: Run, like: Run) -> Run:
    """Spell a run's tasks as `like` does, since a spreadsheet may have changed their letter case."""
    known = set(like.table["task"])
    spelling = {task.lower(): task for task in sorted(known)}
    names = [task if task in known else spelling.get(task.lower(), task) for task in run.table["task"]]
    return replace(run, table=run.table.assign(task=names))


def _by_model(run: Run, arm: str) -> dict[str, pd.DataFrame]:
    players = split_by_player(run, choose_baseline(run))
    found = {player.model or "": player.arms[arm] for player in players if arm in player.arms}
    return found or {"": run.table.iloc[:0]}


def _refuse_changed_tasks(base: Run, new: Run) -> None:
    if base.manifest and new.manifest:
        before, after = base.manifest.tasks, new.manifest.tasks
        if changed := {task for task in before.keys() & after.keys() if before[task] != after[task]}:
            raise UsageError(
                f"Tasks changed between the runs: {join_first(sorted(changed))}. Record a new base."
            )


def _refuse_missing_tasks(match: Match) -> None:
    before, after = set(match.base["task"]), set(match.new["task"])
    for side, missing in (("NEW", before - after), ("BASE", after - before)):
        if missing:
            raise UsageError(
                f"{side} lacks tasks for {match.name}: {join_first(sorted(missing))}. "
                "Run the same tasks in both."
            )


def what_changed(base: Run, new: Run, matches: list[Match]) -> Iterator[str]:
    """Yield a line for each difference in how two runs were set up, such as a model, version or setting."""
    for column in ("agent", "model", "source"):
        sides = {(", ".join(distinct(m.base, column)), ", ".join(distinct(m.new, column))) for m in matches}
        yield from (
            f"{column}: {old or 'unknown'} -> {now or 'unknown'}" for old, now in sorted(sides) if old != now
        )
    if added := {arm for arm in arms_of(new) if arm.lower() not in map(str.lower, arms_of(base))}:
        yield f"arms only in NEW: {join_first(sorted(added))}"
    if base.manifest and new.manifest:
        before, after = (
            m.model_dump(exclude={"created", "plan", "tasks", "gate", "commit"})
            for m in (base.manifest, new.manifest)
        )
        for place, *values in changed_settings(before, after):
            if any(values):  # A run from before an option existed did not use it either.
                yield f"{place}: " + " -> ".join(
                    "unset" if each is None else f"{each!s:.80}" for each in values
                )
