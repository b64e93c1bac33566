"""Find the faults in two arms' data that prevent a pass, however good the figures look.

They are episodes that ended in an error, missing values, missing pairs, a metric on which the arms cannot be
compared, and a minimum success rate when no episode's success is known.
"""

from collections import Counter
from collections.abc import Iterator

from ..analysis.comparison import reason_to_withhold
from ..analysis.pairs import ArmEpisodes, PairId, pair_ids, pair_up
from ..metrics import LABELS
from ..report.phrases import withheld_words
from ..terminal import join_first, plural
from .settings import Rule


def faults(new: ArmEpisodes, base: ArmEpisodes, metric: str, rule: Rule) -> Iterator[str]:
    yield from _errors(new, base)
    if withheld := reason_to_withhold(metric, new, base):
        yield f"There is no verdict on {LABELS[metric]} ({withheld_words(withheld)})."
    else:
        yield from _blanks(new, base, metric)
        yield from _absent_pairs(new, base, metric)
    if new.tally.episodes or base.tally.episodes:
        yield from _blanks(new, base, "success")
    elif rule.min_success is not None:
        yield "--min-success cannot be kept, because no episode's success is known."


def _errors(new: ArmEpisodes, base: ArmEpisodes) -> Iterator[str]:
    """Report episodes that ended in an error, since they could hide a regression.

    A few errors that hit both sides of their pairs, as an outage does, favour neither arm and are allowed.
    """
    ours, theirs = _errors_by_pair(new), _errors_by_pair(base)
    is_one_sided = ours != theirs or any(kind == "row" for _, (kind, _) in ours)
    lost = sorted({task for task, _ in ours} - {task for task, _ in new.keys})
    if is_one_sided or lost or new.has_many_errors or base.has_many_errors:
        yield (
            f"{new.errors:,} of {plural(len(new.played), 'episode')} in NEW ended in an error, and "
            f"{base.errors:,} of {len(base.played):,} in BASE. Fix the cause, and resume to play them again."
        )


def _errors_by_pair(side: ArmEpisodes) -> Counter[tuple[str, PairId]]:
    return Counter(pair_ids(side.played[side.played["status"] == "error"])) if side.errors else Counter()


def _blanks(new: ArmEpisodes, base: ArmEpisodes, metric: str) -> Iterator[str]:
    for name, side in (("BASE", base), ("NEW", new)):
        if blanks := side.blanks(metric):
            tasks = sorted(set(side.episodes.loc[side.episodes[metric].isna(), "task"]))
            yield (
                f"{name} lacks {LABELS[metric]} for {blanks:,} of {plural(len(side.episodes), 'episode')} "
                f"({join_first(tasks, limit=3)})."
            )


def _absent_pairs(new: ArmEpisodes, base: ArmEpisodes, metric: str) -> Iterator[str]:
    """Report the pairs that only one run has, and report if no pair has the metric at all.

    A run may have fewer seeds than the other. It is a fault only if it has a seed for some tasks and lacks it
    for others.
    """
    samples = pair_up(new, base, metric)
    if not samples:
        yield f"No pair has {LABELS[metric]}."
    independent = {sample.task for sample in samples if not sample.paired}
    for name, side, other in (("BASE", base, new), ("NEW", new, base)):
        elsewhere = {pair for _, pair in side.played_pairs if pair[0] != "row"}
        absent = [
            f"{task} {pair[0]} {pair[1]}"
            for task, pair in sorted(other.played_pairs - side.played_pairs)
            if pair in elsewhere and task not in independent
        ]
        if absent:
            yield f"{name} has no episode for {join_first(absent, limit=3)}."
