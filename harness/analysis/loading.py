"""Load a run folder or a CSV as one table with a row for each episode. The transcripts are not kept."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from bimode.base.errors import UsageError

from ..metrics import HEADLINE, LABELS
from ..record import COLUMNS, NO_ROUNDS, RELAYED, Episode, Key, Manifest
from ..spreadsheet.dialect import Dialect
from ..spreadsheet.headings import HeadingError
from ..spreadsheet.table import read_table
from ..storage.folder import RunFolder
from .control_calls import ControlTotals, control_totals
from .ledger import Ledger, Totals, build_ledger
from .unit_prices import PriceList
from .waste_rules import WasteCase, find_waste

EXPLAIN_COLUMNS = (*Totals._fields, *ControlTotals._fields, "waste")
"""The columns that `load_run` fills only with `explain=True`."""
_NUMBERS = (*LABELS, *Totals._fields, *ControlTotals._fields, "tool_output_tokens", "load")
_NUMBERS += ("rubric_score", "rubrics", "judge_cost_usd")
ONLY_TASK = "(unnamed)"
"""The task name that is used for a table without a task column."""
_EXTRAS = ("error_kind", "reason", "judged_by", "configured_as")


@dataclass
class Run:
    """A loaded run: its table of episodes, its manifest, and what is missing or damaged."""

    name: str
    table: pd.DataFrame
    manifest: Manifest | None = None
    superseded: pd.DataFrame = field(default_factory=lambda: make_table([]))
    """Attempts that ended in an error and were rerun."""
    missing: list[Key] = field(default_factory=list)
    """The scheduled episodes that have no readable file."""
    damaged: list[str] = field(default_factory=list)
    divergences: list[dict[str, Any]] = field(default_factory=list)
    """The first difference of each replay that diverged."""
    folder: Path | None = None
    """None for a run that was read from a CSV, which has no transcripts."""

    def setting(self, name: str) -> Any:
        return self.manifest.config.get(name) if self.manifest else None


def make_table(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Build the sorted table of episodes, with every column present.

    Values that follow from others, such as total tokens, are filled in, and the cost of estimated tokens is
    removed. An unknown number is NaN, and unknown text is empty.
    """
    records = list(rows)
    columns: dict[str, Any] = {}
    for name in dict.fromkeys((*COLUMNS, *_EXTRAS, *_NUMBERS)):
        values = [record.get(name) for record in records]
        if name in ("seed", "repeat", "replay_of"):
            columns[name] = pd.Series(values, dtype="Int64")
        elif name in _NUMBERS:
            columns[name] = pd.Series(values, dtype=float)
        else:
            columns[name] = pd.Series([value or "" for value in values], dtype=str)
    columns["waste"] = pd.Series([record.get("waste") for record in records], dtype=object)
    table = pd.DataFrame(columns)
    table.loc[table["status"] == "", "status"] = "done"
    if table["success"].notna().any():
        table.loc[(table["status"] == "limit") & table["success"].isna(), "success"] = 0.0
    # A CSV, or a folder of the first release, has the count and not the flag.
    idle = (table["rounds"] == 0) & (table["status"] != "error") & ~table["flags"].str.contains(NO_ROUNDS)
    table["flags"] = table["flags"].mask(idle, (table["flags"] + f" {NO_ROUNDS}").str.strip())
    table["tokens"] = table["tokens"].fillna(table["input_tokens"] + table["output_tokens"])
    table["cost_usd"] = table["cost_usd"].mask(table["token_source"] == "estimated")
    return table.sort_values(["player", "task", "seed", "repeat", "arm"], kind="stable", ignore_index=True)


def load_run(
    path: Path,
    on_episode: Callable[[Episode, Ledger, list[WasteCase]], None] | None = None,
    *,
    explain: bool = False,
    dialect: Dialect | None = None,
) -> Run:
    """Load a run folder or a table.

    With `explain`, each transcript's tokens and waste are analysed too, and passed to `on_episode`.
    """
    if not path.is_dir():
        records = read_table(path, dialect or Dialect())
        return Run(path.name, make_table({"task": ONLY_TASK} | record for record in records))
    if dialect not in (None, Dialect()):
        raise HeadingError(f"--column and the other options for tables do not apply to the folder {path}.")
    folder = RunFolder(path)
    manifest = folder.manifest()
    damaged: list[str] = []
    rows: dict[Key, dict[str, Any]] = {}
    divergences, prices = [], PriceList(manifest.config.get("prices"))
    for episode in folder.episodes(damaged.append):
        if episode.key in rows:
            damaged.append(f"{folder.episode_path(episode.key)} has a copy beside it; only one was read.")
            continue
        rows[episode.key] = _row(episode)
        if episode.divergences:
            first = episode.divergences[0].model_dump()
            divergences.append(episode.key._asdict() | first | {"calls": len(episode.divergences)})
        if explain:
            ledger = build_ledger(episode, prices.unit_prices(episode))
            marks = find_waste(episode, ledger.charges)
            rows[episode.key] |= ledger.totals._asdict() | {"waste": marks}
            rows[episode.key] |= control_totals(episode, marks)._asdict()
            if on_episode:
                on_episode(episode, ledger, marks)
    superseded = make_table(map(_row, folder.superseded(damaged.append)))
    missing = [key for key in manifest.plan if key not in rows]
    table = make_table(rows.values())
    return Run(path.resolve().name, table, manifest, superseded, missing, damaged, divergences, path)


def load_with_optional_dialect(
    path: Path, dialect: Dialect, *, explain: bool = False
) -> tuple[Run, HeadingError | None]:
    """Load a run with `dialect`, or in bimode's own format if the dialect does not fit it.

    Returns the run, and the error that the dialect caused, if any. This is for commands that read several
    runs, of which only some may be in the dialect.
    """
    try:
        return load_run(path, explain=explain, dialect=dialect), None
    except HeadingError as error:
        try:
            return load_run(path, explain=explain), error
        except UsageError:
            raise error from None


def load_both(paths: tuple[Path, Path], dialect: Dialect) -> tuple[Run, Run]:
    """Load two runs to compare. The dialect must fit at least one of them."""
    (base, base_error), (new, new_error) = (
        load_with_optional_dialect(path, dialect, explain=True) for path in paths
    )
    if base_error and new_error:
        raise new_error
    return base, new


def _row(episode: Episode) -> dict[str, Any]:
    row = episode.row()
    row |= {name: getattr(episode, name) for name in ("error_kind", "reason", "load")}
    if RELAYED in episode.flags and episode.requests:
        row["configured_as"] = episode.requests[0].asked_for
    if episode.token_split:
        row["tool_output_tokens"] = episode.token_split.tool_output
    if rubric := [check for check in episode.checks if check.judged_by]:
        row["rubric_score"] = sum(check.passed for check in rubric) / len(rubric)
        row["rubrics"], row["judged_by"] = len(rubric), rubric[0].judged_by
    return row | {"judge_cost_usd": episode.judge_cost_usd}


def arm_named(name: str, arms: list[str]) -> str:
    for arm in sorted(arms, key=lambda arm: arm != name):
        if arm.lower() == name.lower():
            return arm
    raise UsageError(f"There is no arm named {name!r}. The arms are: {', '.join(arms) or 'none'}.")


def arms_of(run: Run) -> list[str]:
    """Return every arm that was scheduled or played, in the experiment's order if it gives one."""
    planned = {key.arm for key in run.missing}
    configured = [arm for arm in run.setting("arms") or [] if isinstance(arm, str)]
    listed = configured + list(run.manifest.briefs if run.manifest else [])
    arms = sorted(planned | set(run.table["arm"]))
    return sorted(arms, key=lambda arm: listed.index(arm) if arm in listed else len(listed))


def choose_baseline(run: Run, wanted: str | None = None) -> str:
    arms = arms_of(run)
    if wanted:
        return arm_named(wanted, arms)
    choices = [run.setting("baseline"), "repl", *(arm for arm in arms if arm.startswith("repl")), *arms]
    return next((str(arm) for arm in choices if arm in arms), "")


def primary_metric(run: Run) -> str:
    if named := run.setting("primary_metric"):
        if named not in LABELS:
            raise UsageError(f"primary_metric is {named!r}. It must be one of: {', '.join(LABELS)}.")
        if named != "rounds":
            return str(named)
    order = (*HEADLINE[1:], *(metric for metric in LABELS if metric != "success"), "success")
    return next((metric for metric in order if run.table[metric].notna().any()), "rounds")
