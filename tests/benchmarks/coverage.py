"""Simulate how often the intervals hold the truth, and how often the gate raises an alarm.

Run from the checkout: python -m tests.benchmarks.coverage
"""

import argparse
from collections import Counter

import numpy as np

from bimode.harness.analysis.gate import Test, rule_on
from bimode.harness.analysis.intervals import rate_change, ratio_change
from bimode.harness.analysis.metrics import GATED
from bimode.harness.analysis.pairs import TaskSample

SIZES = np.array([6.0, 10.0, 14.0, 20.0])[:, None]
ARMS = 3


def effort(random, pairs, factor):
    """An arm and its baseline on four tasks. A pair shares its seed's difficulty."""
    difficulty = SIZES * random.lognormal(0, 0.3, (len(SIZES), pairs))
    return [scale * difficulty * random.lognormal(0, 0.3, difficulty.shape) for scale in (factor, 1)]


def log_normal(random, pairs):
    return effort(random, pairs, 0.65)


def small_counts(random, pairs):
    return [1.0 + random.poisson(values / 5) for values in log_normal(random, pairs)]


def ties(random, pairs):
    """Each episode takes its task's usual rounds, or one time in five one more."""
    return [np.round(SIZES / scale) + (random.random((len(SIZES), pairs)) < 0.2) for scale in (5, 3)]


def runaways(random, pairs):
    """A tenth of one arm's episodes run to a cap of 50 rounds."""
    arm, baseline = log_normal(random, pairs)
    return [np.where(random.random(arm.shape) < 0.1, 50.0, arm), baseline]


def samples(arm, baseline):
    return [TaskSample(str(task), *values) for task, values in enumerate(zip(arm, baseline, strict=True))]


def coverage(draw, pairs, trials):
    """Of the runs that get an interval, the share whose interval holds the truth; and the share with none."""
    random = np.random.default_rng(pairs)
    arm, baseline = draw(random, 500_000)
    truth = arm.mean() / baseline.mean() - 1
    estimates = [ratio_change(samples(*draw(random, pairs))) for _ in range(trials)]
    held = [found.low <= truth <= found.high for found in estimates if found.low is not None]
    return np.mean(held), 1 - len(held) / trials


def repeated_success(random, seeds):
    """Five repeats of each seed. Seeds differ in difficulty, and the arm's edge differs by seed."""
    base = random.beta(4, 2, (len(SIZES), seeds))
    chances = np.clip(base + random.normal(0.1, 0.15, base.shape), 0, 1), base
    return samples(*(random.binomial(5, chance) / 5 for chance in chances))


def rare_collapse(random, seeds):
    """No change in the mean: the arm passes one repeat more on most seeds, and fails a fifth wholly."""
    base = np.full((len(SIZES), seeds), 0.8)
    return samples((random.random(base.shape) < 0.8).astype(float), base)


def unequal_success(random, size):
    """The arm has three times the episodes on the easy tasks, and the baseline on the hard ones."""
    return [
        TaskSample(
            str(rate), 1.0 * (random.random(ours) < rate + 0.1), 1.0 * (random.random(theirs) < rate), False
        )
        for rate, ours, theirs in [(r, 3 * size, size) for r in (0.85, 0.7)]
        + [(r, size, 3 * size) for r in (0.4, 0.2)]
    ]


def unequal_effort(random, size):
    """The arm has three times the baseline's episodes, and no seed in common with it."""
    sides = zip(log_normal(random, 3 * size)[0], log_normal(random, size)[1], strict=True)
    return [TaskSample(str(task), *values, False) for task, values in enumerate(sides)]


DESIGNS = {
    repeated_success: rate_change,
    rare_collapse: rate_change,
    unequal_success: rate_change,
    unequal_effort: ratio_change,
}


def design_coverage(draw, size, trials):
    """The share of intervals that hold the truth, and how many disagree with their test or change."""
    random = np.random.default_rng(size)
    arm, baseline = np.mean([(s.arm.mean(), s.baseline.mean()) for s in draw(random, 200_000)], axis=0)
    truth = arm - baseline if DESIGNS[draw] is rate_change else arm / baseline - 1
    found = [DESIGNS[draw](draw(random, size)) for _ in range(trials)]
    discord = sum((e.p < 0.05) == (e.low <= 0 <= e.high) or not e.low <= e.change <= e.high for e in found)
    return np.mean([e.low <= truth <= e.high for e in found]), discord


def gate_outcomes(pairs, worsening, trials):
    """The gate over three arms and five independent metrics. Only one arm's rounds get worse."""
    random = np.random.default_rng(pairs)
    tally = Counter()
    for _ in range(trials):
        outcomes = set()
        for arm in range(ARMS):
            for metric in GATED:
                if metric == "success":
                    sides = (random.random((2, len(SIZES), pairs)) < 0.8).astype(float)
                else:
                    sides = effort(random, pairs, 1 + worsening * ((arm, metric) == (0, "rounds")))
                outcomes.add(rule_on(Test("", metric, samples(*sides)), 0.10, ARMS * len(GATED)).outcome)
        tally[next(name for name in ("regression", "cannot tell", "pass") if name in outcomes)] += 1
    return {name: tally[name] / trials for name in ("regression", "pass")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    trials = parser.parse_args().trials
    print(f"Coverage of the 95% interval, {trials} runs a cell")
    for draw in (log_normal, small_counts, ties, runaways):
        cells = {pairs: coverage(draw, pairs, trials) for pairs in (3, 5, 10)}
        print(
            draw.__name__, *(f"| {n} pairs {held:.1%} (none {none:.1%})" for n, (held, none) in cells.items())
        )
    for draw in DESIGNS:
        cells = {size: design_coverage(draw, size, trials) for size in (3, 5, 10)}
        print(
            draw.__name__,
            *(f"| {n}: {held:.1%} ({odd} discordant)" for n, (held, odd) in cells.items()),
            flush=True,
        )
    print(f"The gate: {trials // 4} runs a cell with no change, {trials // 20} with one")
    for pairs in (3, 5, 10, 30, 100):
        for worsening in (0, 0.25, 0.5, 1):
            shares = gate_outcomes(pairs, worsening, trials // (20 if worsening else 4))
            print(
                f"{pairs} pairs, rounds +{worsening:.0%}:",
                *(f"{k} {v:.1%}" for k, v in shares.items()),
                flush=True,
            )


if __name__ == "__main__":
    main()
