"""Gate two finished runs: `bimode compare`."""

from collections import Counter
from collections.abc import Iterator

from bimode.base.errors import UsageError

from ..analysis.loading import Run, primary_metric
from ..analysis.pairs import distinct
from ..metrics import RATES
from ..report.caveats import Focus, busy_machine, flagged, unnamed_task
from ..terminal import join_first, plural
from . import replay
from .explanation import explain
from .matching import Match, match_runs, what_changed
from .result import Gate
from .rule import apply_rule
from .settings import Look, Rule


def compare_runs(
    base: Run,
    new: Run,
    rule: Rule,
    *,
    time: bool = False,
    arms: tuple[str, str] | None = None,
    with_causes: bool = True,
) -> Gate:
    """Gate each arm of `new` against the same arm of `base`, or only the two `arms` if they are given.

    Two replays are compared exactly, and other runs by the rule. With `time`, the rule is applied to time
    too.
    """
    matches = match_runs(base, new, arms)
    gate = Gate(rule=rule, changed=list(what_changed(base, new, matches)))
    tests: list[tuple[Match, Rule]] = []
    for match in matches:
        if distinct(match.base, "source") == distinct(match.new, "source") == ["replayed"]:
            if rule.metric or rule.min_success is not None:
                raise UsageError("Two replays are checked exactly. Leave out --metric and --min-success.")
            gate.checks += replay.check_replays(match, rule.threshold)
            time_metric = "exec_s"
        else:
            tests.append((match, rule))
            time_metric = "time_s"
        if time and rule.metric != time_metric:
            tests.append((match, rule.model_copy(update={"metric": time_metric})))
    primary = primary_metric(base)
    primary = "rounds" if primary in RATES else primary
    gate.verdicts = [apply_rule(match, each, Look(share=1 / len(tests)), primary) for match, each in tests]
    if with_causes and base.folder and new.folder:  # A table has no transcripts.
        folders = base.folder, new.folder
        for verdict, (match, _) in zip(gate.verdicts, tests, strict=True):
            explain(verdict, match, folders, folders)
        for folder in dict.fromkeys(folders):
            if any(verdict.read_first for verdict in gate.verdicts) and not (folder / "report.html").exists():
                gate.notes.append(f"{folder} has no report yet. Write it with `bimode report`.")
    if gate.checks:
        gate.notes.append(replay.NOTE)
    for side, run in (("BASE", base), ("NEW", new)):
        if lost := len(run.missing) or len(run.damaged):
            gate.faults.append(f"{side} has {plural(lost, 'episode')} missing or damaged. Resume it.")
        notes = [*notes_on(run), *(busy_machine(run) if time else ())]
        gate.notes += [f"{side}: {note}" for note in notes]
    return gate


def notes_on(run: Run) -> Iterator[str]:
    """Yield the caveats about a run that a gate's reader should see."""
    yield from run.damaged
    yield from unnamed_task(run)
    yield from (caveat.text for caveat in flagged(run, Focus()))
    if again := Counter(run.superseded["arm"]):
        sizes = [f"{arm} {size:,}" for arm, size in sorted(again.items())]
        yield f"Episodes that ended in an error and were played again: {join_first(sizes)}."
