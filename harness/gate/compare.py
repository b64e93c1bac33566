"""Gate two finished runs: `bimode compare`."""

from collections import Counter
from collections.abc import Iterator

from ..analysis.metrics import RATES
from ..analysis.pairs import distinct
from ..analysis.run import Run, primary_metric
from ..errors import UsageError
from ..report.caveats import Focus, busy_machine, flagged, unnamed_task
from ..terminal import plural, some
from . import replay
from .matching import Match, match_runs, what_changed
from .result import Gate
from .rule import Look, Rule
from .ruling import rule_on
from .why import explain


def compare_runs(
    base: Run,
    new: Run,
    rule: Rule,
    *,
    time: bool = False,
    arms: tuple[str, str] | None = None,
    with_causes: bool = True,
) -> Gate:
    """With `time`, the rule is applied to time as well."""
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
    gate.rulings = [rule_on(match, each, Look(share=1 / len(tests)), primary) for match, each in tests]
    if with_causes and base.folder and new.folder:  # A table has no transcripts.
        folders = base.folder, new.folder
        for ruling, (match, _) in zip(gate.rulings, tests, strict=True):
            explain(ruling, match, folders, folders)
        for folder in dict.fromkeys(folders):
            if any(ruling.read_first for ruling in gate.rulings) and not (folder / "report.html").exists():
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
    yield from run.damaged
    yield from unnamed_task(run)
    yield from (caveat.text for caveat in flagged(run, Focus()))
    if again := Counter(run.superseded["arm"]):
        sizes = [f"{arm} {size:,}" for arm, size in sorted(again.items())]
        yield f"Episodes that ended in an error and were played again: {some(sizes)}."
