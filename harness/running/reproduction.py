"""Say whether a replay came out as its recordings did."""

from ..record import Episode
from ..store import RunFolder
from .plan import Plan, label
from .progress import outcome


def _same_outcome(recording: Episode, replayed: Episode) -> bool:
    """The same checks must fail. A judge's grades are compared only if both were judged."""
    judged = all(any(check.judged_by for check in each.checks) for each in (recording, replayed))
    before, now = (
        (
            each.status,
            {check.name for check in each.checks if not check.passed and (judged or not check.judged_by)},
        )
        for each in (recording, replayed)
    )
    return before == now


def compare_with_recordings(plan: Plan, folder: RunFolder) -> tuple[bool, str]:
    """Whether every outcome was reproduced, and what to tell the user."""
    reproduced, diverged = 0, []
    others: list[str] = []
    for episode in folder.episodes(lambda problem: others.append(f"  {problem}")):
        if episode.key not in plan.recorded_as or not (recording := plan.recording(episode.key)):
            continue
        if _same_outcome(recording, episode):
            reproduced += 1
        else:
            others.append(f"  {label(episode.key)}: recorded {outcome(recording)}, now {outcome(episode)}")
        for first in episode.divergences[:1]:
            diverged.append(
                f"  {label(episode.key)}, call {first.call + 1}:\n"
                f"    recorded: {first.recorded}\n    replayed: {first.replayed}"
            )
    lines = [f"Reproduced {reproduced} of {len(plan.recorded_as)} recorded outcomes."]
    if others:
        lines += ["Not reproduced:", *others]
    if diverged:
        lines += [
            f"In {len(diverged)}, an output was not what the model saw. The first differences:",
            *diverged,
        ]
    return reproduced >= len(plan.recorded_as), "\n".join(lines)
