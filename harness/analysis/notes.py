"""Say where a run's numbers come from, and what should make a reader careful."""

from collections import Counter
from collections.abc import Iterator

from ..record import BYPASSED, DIRECT_STATE, NO_ROUNDS, OTHER_BROWSER, READ_SOLUTIONS, REFUSED, RELAYED
from ..terminal import plural, some
from .comparison import EQUIVALENT, SETTLED_PAIRS, Comparison
from .ladder import Ladder
from .metrics import LABELS, show_change
from .pairs import distinct, has_flag, is_estimated, is_scripted
from .run import ONLY_TASK, Run

BUSY = 0.85

_SOURCES = {
    "live": "Live: a model played {}.",
    "replayed": "Replayed ({}): the decisions are the recorded model's. Success, tool output and tool time "
    "were measured anew.",
    "scripted": "Scripted ({}): fixed solutions, no model. They get no verdict.",
    "imported": "Imported ({}): read from another tool's logs.",
    "": "The file does not say where {} came from.",
}
_FLAGS = {
    REFUSED: "Calls were refused because they used another mode than the arm's",
    NO_ROUNDS: "No browser code ran, so the effort says nothing of the mode",
    OTHER_BROWSER: "The agent drove another browser, so its rounds are unknown",
    BYPASSED: "The agent bypassed the browser, so its rounds understate its work",
    DIRECT_STATE: "The agent's code named the application's state, so it may have gone round the pages",
    READ_SOLUTIONS: "The agent read the task's source, solutions or recordings, and so could not pass",
    "refusal": "The model refused the task, which is scored as its answer",
    "content-filter": "The provider's content filter ended a reply, which is scored as the agent's outcome",
    "empty-reply": "The model ended with an empty reply, which is scored as its answer",
}


def provenance(run: Run) -> Iterator[str]:
    table = run.table
    for source, size in sorted(table["source"].value_counts().items()):
        yield _SOURCES[str(source)].format(plural(size, "episode"))
    if has_flag(table, RELAYED):
        yield (
            "Relayed: the model made each call from a one-shot shell, which weakens the contrast between "
            "modes. Only the time inside its calls gets a verdict."
        )
    if is_estimated(table):
        yield "Tokens marked est. are estimated from the transcript, and get no price and no verdict."
    if (table["token_source"] == "provider").any():
        yield f"{'Other tokens' if is_estimated(table) else 'Tokens'} are the provider's own counts."
    if judges := distinct(table, "judged_by"):
        yield f"Model-judged: {', '.join(judges)} graded the rubric checks. Its cost is kept apart."


def exploratory(run: Run) -> list[str]:
    """The reasons why this is not the run that was fixed in advance."""
    reasons = []
    if run.missing and run.manifest:
        reasons.append(f"{len(run.missing):,} of {len(run.manifest.plan):,} planned episodes are missing")
    if errors := int((run.table["status"] == "error").sum()):
        reasons.append(f"{plural(errors, 'episode')} ended in an error, unscored")
    if run.manifest and not run.manifest.plan:
        reasons.append("the size of the run was not fixed in advance")
    elif run.manifest and len(run.table) + len(run.missing) > len(run.manifest.plan):
        reasons.append("it holds episodes that were not planned")
    if len(sources := distinct(run.table, "source")) > 1:
        reasons.append(f"it holds {' and '.join(sources)} episodes")
    return reasons


def busy_machine(run: Run) -> Iterator[str]:
    load = run.table["load"].mean()
    if run.manifest and run.manifest.jobs > 1 and load > BUSY:
        yield (
            f"The machine was {load:.0%} busy with {run.manifest.jobs} jobs, so times mean little. "
            "Use --jobs 1 to compare times."
        )


def flagged(run: Run) -> Iterator[str]:
    """Each flag that bears on the figures, with how many scored episodes of each arm have it."""
    table = run.table[run.table["status"] != "error"]
    sizes = Counter(table["arm"])
    for flag, meaning in _FLAGS.items():
        arms = Counter(
            a for a, flags in zip(table["arm"], table["flags"], strict=True) if flag in flags.split()
        )
        if arms:
            shares = [f"{arm} {size:,} of {sizes[arm]:,}" for arm, size in sorted(arms.items())]
            yield f"{meaning} (episodes flagged {flag}: {some(shares)})."


def warnings(run: Run, comparisons: list[Comparison], ladders: list[Ladder]) -> Iterator[str]:
    table, primary = run.table, [c for c in comparisons if c.primary]
    if reasons := exploratory(run):
        yield f"Exploratory: {'; '.join(reasons)}."
    yield from run.damaged
    if distinct(table, "task") == [ONLY_TASK]:
        yield "The table has no task column, so it counts as one task. Name one with --column task=THEIRS."
    yield from flagged(run)
    if any(c.provisional and c.low is not None for c in primary):
        yield f"Intervals are provisional: there are fewer than {SETTLED_PAIRS} pairs a task."
    if any(ladder.lacks_an_interval for ladder in ladders):
        yield "On the ladder, pairs that do not vary give no interval. That does not make a change exact."
    if (table["status"] == "limit").any() and any(c.low is not None for c in comparisons):
        yield "Some episodes ran to a limit. With such runaways, intervals from few pairs are too narrow."
    if not all(c.paired for c in comparisons):
        yield "Nothing pairs some arms' episodes, so they are compared as independent samples of each task."
    if len({c.pairs for c in primary}) > 1:
        yield "Arms have different numbers of pairs. A change uses only its pairs; a mean, all of an arm."
    if (tests := sum(c.p is not None for c in primary)) > 1:
        yield f"The primary metric is tested {tests} times, uncorrected: a narrow finding may be chance."
    if models := sorted({c.model for c in comparisons if c.model}):
        yield f"The run has several models. Each is compared only with itself: {', '.join(models)}."
    if is_estimated(table) and table.loc[table["token_source"] != "estimated", "tokens"].notna().any():
        yield "Token sources are mixed and are not pooled: an arm that has both shows provider counts only."
    if not is_scripted(table):
        yield from _disagreements(table["task"].nunique(), comparisons)
    yield from busy_machine(run)
    if run.divergences or has_flag(table, "diverged"):
        yield "Some replays diverged: a tool's output was not what the recorded model saw."


def _disagreements(tasks: int, comparisons: list[Comparison]) -> Iterator[str]:
    for c in comparisons:
        name = f"{c.arm}{f' ({c.model})' if c.model else ''}, {LABELS[c.metric]}"
        mean, geometric = c.change or 0, c.geometric_change or 0
        if c.finding != "no verdict" and mean * geometric < 0 and abs(mean - geometric) > EQUIVALENT:
            yield (
                f"{name}: the mean changes by {show_change(c.metric, c.change)} but the geometric mean of "
                f"the tasks' ratios by {show_change(c.metric, c.geometric_change)}. Long tasks count more."
            )
        if c.primary and 0 < len(c.tasks) < tasks:
            yield f"{name}: only {len(c.tasks)} of {tasks} tasks have a pair."
