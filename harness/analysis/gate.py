"""The gate on every metric: is a new run worse than its base in any, by more than a threshold?"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..errors import UsageError
from ..record import COMPARED
from ..terminal import plural
from .comparison import ALPHA, NOT_PLAYED, estimate, reason_to_withhold
from .intervals import Estimate, ratio_change, sign_flip_test
from .matching import Match, match_runs, what_changed
from .metrics import GATED, LABELS, RATES
from .notes import busy_machine, flagged
from .pairs import TaskSample, Units, distinct, is_estimated, is_scripted, pair_up, scored
from .run import Run

FAMILY_ALPHA = 0.01
"""Two-sided, shared among all arms and metrics. Only the worse side raises an alarm, so that risk is half."""
ROUNDING = 1e-9

Decision = Literal["pass", "regression", "cannot tell"]


class Ruling(BaseModel):
    arm: str
    metric: str
    outcome: Decision
    change: float | None = None
    low: float | None = None
    high: float | None = None
    detail: str = ""


class Gate(BaseModel):
    outcome: Decision
    threshold: float
    checks: list[Ruling]
    changed: list[str]
    """What else differs between the runs."""
    notes: list[str]
    diagnoses: list[str]
    """What went wrong in each live arm that was not played as meant, and so was not judged."""

    @property
    def broken(self) -> bool:
        return bool(self.diagnoses)


class Test(NamedTuple):
    """A metric that needs a statistical test. The tests wait until their number is known."""

    arm: str
    metric: str
    samples: list[TaskSample]


def run_gate(
    base: Run, new: Run, threshold: float = 0.10, *, time: bool = False, arms: tuple[str, str] | None = None
) -> Gate:
    matches = match_runs(base, new, arms)
    notes: list[str] = []
    astray: list[str] = []
    found: list[Ruling | Test] = []
    for match in matches:
        if is_scripted(match.base) or is_scripted(match.new):
            found.append(_doubt(match.name, "episodes", "scripted episodes get no verdict"))
        elif distinct(match.base, "source") == distinct(match.new, "source") == ["replayed"]:
            notes.append(
                "Between replays the decisions are the recorded model's, so only what a replay measures "
                "anew is gated: success, the size of tool output in estimated tokens and, with --time, "
                "executing time."
            )
            found += _replay(match, threshold, time)
        elif diagnosed := list(diagnoses(match)):
            astray += diagnosed
            found.append(_doubt(match.name, "episodes", NOT_PLAYED))
        else:
            found += _live(match, time, notes)
    tests = sum(isinstance(item, Test) for item in found)
    checks = [rule_on(item, threshold, tests) if isinstance(item, Test) else item for item in found]
    for side, run in (("BASE", base), ("NEW", new)):
        notes += run.damaged + (list(busy_machine(run)) if time else [])
        notes += [f"{side}: {warning}" for warning in flagged(run)]
        if run.missing or run.damaged:
            lost = plural(len(run.missing) or len(run.damaged), "episode")
            checks.append(_doubt(side, "episodes", f"{lost} missing or damaged; resume the run"))
    if not checks:
        checks.append(_doubt("all", "episodes", "no gated metric has a pair"))
    return Gate(
        outcome=worst_of([ruling.outcome for ruling in checks]),
        threshold=threshold,
        checks=checks,
        changed=list(what_changed(base, new, matches)),
        notes=list(dict.fromkeys(notes)),
        diagnoses=astray,
    )


def refuse_unless_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        flag = name.replace("_", "-")
        raise UsageError(f"--{flag} is a share from 0 to 1, not {value:g}. For 10%, give 0.10.")


def worst_of(outcomes: Sequence[Decision]) -> Decision:
    return (
        "regression" if "regression" in outcomes else "pass" if set(outcomes) == {"pass"} else "cannot tell"
    )


def diagnoses(match: Match) -> Iterator[str]:
    for side, episodes in (("BASE", match.base), ("NEW", match.new)):
        if diagnosis := Units(scored(episodes)).diagnosis:
            yield f"In {side}, {diagnosis}"


def _doubt(arm: str, metric: str, detail: str) -> Ruling:
    return Ruling(arm=arm, metric=metric, outcome="cannot tell", detail=detail)


def rule_on(test: Test, threshold: float, tests: int) -> Ruling:
    """Failing needs an interval corrected for all `tests` (Bonferroni).

    Passing needs no correction, since every test must pass (Berger's intersection-union principle).
    """
    arm, metric, samples = test
    plain = estimate(metric, samples)
    ruling = Ruling(
        arm=arm, metric=metric, outcome="cannot tell", change=plain.change, low=plain.low, high=plain.high
    )
    if plain.change is None:
        ruling.detail = "the base is zero"
        ruling.outcome = "cannot tell" if any(sample.arm.any() for sample in samples) else "pass"
        return ruling
    sign = 1 if COMPARED[metric].better == "lower" else -1
    worse = sign * plain.change
    if plain.low is None or plain.high is None:
        # With no spread there is no interval, but enough pairs still decide a test of the same sum.
        ruling.detail = "no spread between pairs: sign-flip test"
        sure = metric not in RATES and _p_against(samples, 1) < FAMILY_ALPHA / tests
        safe = metric not in RATES and worse < threshold and _p_against(samples, 1 + threshold) < ALPHA
    else:
        sure = _excludes_zero(estimate(metric, samples, 1 - FAMILY_ALPHA / tests))
        safe = max(sign * plain.low, sign * plain.high) < threshold
    if worse > threshold + ROUNDING and sure:
        ruling.outcome = "regression"
    elif safe:
        ruling.outcome = "pass"
    return ruling


def _p_against(samples: Sequence[TaskSample], factor: float) -> float:
    """The p that the sum of the arm's task means is `factor` times the baseline's."""
    gaps = [(s.arm[: s.pairs] - factor * s.baseline[: s.pairs]) / s.pairs for s in samples]
    return sign_flip_test(np.concatenate(gaps))


def _excludes_zero(value: Estimate) -> bool:
    return value.low is not None and value.high is not None and (value.low > 0 or value.high < 0)


def _live(match: Match, time: bool, notes: list[str]) -> Iterator[Ruling | Test]:
    base, new = Units(scored(match.base)), Units(scored(match.new))
    errors = len(match.base) - len(base.episodes), len(match.new) - len(new.episodes)
    if any(errors):
        notes.append(f"{match.name}: episodes left out for errors: {errors[0]} in BASE, {errors[1]} in NEW.")
    pending = []
    for metric in (*GATED, "time_s") if time else GATED:
        known = base.means(metric).keys()
        if not known:
            notes.append(f"Not gated: {LABELS[metric]} (unknown in BASE).")
        elif reason := reason_to_withhold(metric, new, base):
            notes.append(f"Not gated: {LABELS[metric]} ({reason}).")
        else:
            samples = pair_up(new, base, metric)
            if lacking := known - {sample.task for sample in samples}:
                yield _doubt(match.name, metric, f"no pair for {plural(len(lacking), 'task')}")
            pending += [Test(match.name, metric, samples)] if samples else []
    if not all(sample.paired for test in pending for sample in test.samples):
        notes.append("Nothing pairs the runs' episodes, so they are compared as independent samples.")
    if _same_data(pending):
        yield from (
            Ruling(arm=t.arm, metric=t.metric, outcome="pass", change=0, detail="identical") for t in pending
        )
    else:
        yield from pending


def _same_data(pending: Sequence[Test]) -> bool:
    """Tokens, costs or times that match to the last digit are a copy of the run, not a second sample."""
    equal = all(s.arm.tolist() == s.baseline.tolist() for test in pending for s in test.samples)
    return equal and any(test.metric in ("tokens", "cost_usd", "time_s") for test in pending)


def _replay(match: Match, threshold: float, time: bool) -> Iterator[Ruling | Test]:
    """A replay is deterministic: a difference in success or output is a fact, and needs no interval."""
    before, after = _successes(match.base), _successes(match.new)
    if lacking := before.keys() - after.keys():
        yield _doubt(match.name, "episodes", f"NEW lacks {plural(len(lacking), 'recording')}")
    if shared := [key for key in before if key in after]:
        broken = [
            f"{task} seed {seed}"
            for task, seed, repeat in shared
            if before[task, seed, repeat] > after[task, seed, repeat]
        ]
        yield Ruling(
            arm=match.name,
            metric="success",
            outcome="regression" if broken else "pass",
            change=sum(after[key] - before[key] for key in shared) / len(shared),
            detail=f"now fails: {', '.join(broken[:5])}{' …' * (len(broken) > 5)}" if broken else "exact",
        )
    base, new = Units(scored(match.base)), Units(scored(match.new))
    estimated = is_estimated(base.episodes) and is_estimated(new.episodes)
    for metric in ("tool_output_tokens", "tokens") if estimated else ("tool_output_tokens",):
        if samples := pair_up(new, base, metric):
            change = ratio_change(samples).change
            grew = any(s.arm.any() for s in samples) if change is None else change > threshold + ROUNDING
            outcome: Decision = "regression" if grew else "pass"
            yield Ruling(
                arm=match.name, metric=metric, outcome=outcome, change=change, detail="estimated; exact"
            )
    if time:
        samples = pair_up(new, base, "exec_s")
        if not samples:
            yield _doubt(match.name, "exec_s", "unknown")
        elif all(s.arm.tolist() == s.baseline.tolist() for s in samples):
            yield Ruling(arm=match.name, metric="exec_s", outcome="pass", change=0, detail="identical")
        else:
            yield Test(match.name, "exec_s", samples)


def _successes(episodes: pd.DataFrame) -> dict[tuple[str, str, str], float]:
    """Whether each recording succeeded. An error is a failure here: it is the runtime that is on test."""
    success = episodes["success"].mask(episodes["status"] == "error", 0.0).dropna()
    known = episodes.loc[success.index]
    keys = zip(known["task"], map(str, known["seed"]), map(str, known["repeat"]), strict=True)
    results: dict[tuple[str, str, str], float] = {}
    for key, value in zip(keys, success, strict=True):
        results[key] = min(value, results.get(key, 1.0))
    return results
