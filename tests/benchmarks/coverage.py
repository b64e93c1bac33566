"""Simulate how often the intervals hold the truth, and how often a verdict is a false one.

Run from the checkout: python -m tests.benchmarks.coverage
"""

import argparse

import numpy as np

from bimode.harness.analysis.choice import choose
from bimode.harness.analysis.effects import measure
from bimode.harness.analysis.loading import make_table
from bimode.harness.analysis.pairs import ArmEpisodes, TaskSample

SIZES = np.array([6.0, 10.0, 14.0, 20.0])[:, None]
ARMS = 5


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
    """The share of intervals that hold the truth: of the total, and of the typical pair."""
    random = np.random.default_rng(pairs)
    arm, baseline = draw(random, 500_000)
    total, typical = arm.mean() / baseline.mean() - 1, np.expm1(np.log(arm / baseline).mean())
    found = [measure("rounds", samples(*draw(random, pairs))) for _ in range(trials)]
    return (
        np.mean([each.low <= total <= each.high for each in found]),
        np.mean([each.geometric_low <= typical <= each.geometric_high for each in found]),
    )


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
    repeated_success: "success",
    rare_collapse: "success",
    unequal_success: "success",
    unequal_effort: "rounds",
}


def design_coverage(draw, size, trials):
    """The share of intervals that hold the truth, and how many disagree with their test or change."""
    random = np.random.default_rng(size)
    arm, baseline = np.mean([(s.arm.mean(), s.baseline.mean()) for s in draw(random, 200_000)], axis=0)
    truth = arm - baseline if DESIGNS[draw] == "success" else arm / baseline - 1
    found = [measure(DESIGNS[draw], draw(random, size)) for _ in range(trials)]
    discord = sum((e.p < 0.05) == (e.low <= 0 <= e.high) or not e.low <= e.change <= e.high for e in found)
    return np.mean([e.low <= truth <= e.high for e in found]), discord


def false_verdicts(pairs, trials):
    """How often two equal arms are found to differ."""
    random = np.random.default_rng(pairs)
    return np.mean(
        [measure("rounds", samples(*effort(random, pairs, 1))).direction() != 0 for _ in range(trials)]
    )


def false_choices(pairs, trials):
    """Among equal arms: how often one is said to be behind the best, and how often one is recommended."""
    random = np.random.default_rng(pairs)
    blank = make_table(
        {"task": str(t), "seed": s, "success": 1} for t in range(len(SIZES)) for s in range(pairs)
    )
    found = []
    for _ in range(trials):
        difficulty = (SIZES * random.lognormal(0, 0.3, (len(SIZES), pairs))).ravel()
        arms = difficulty * random.lognormal(0, 0.3, (ARMS, len(blank)))
        choice = choose(
            {str(n): ArmEpisodes(blank.assign(rounds=each)) for n, each in enumerate(arms)}, None, "rounds"
        )
        found.append((any(rival.standing == "behind" for rival in choice.rivals), bool(choice.recommended)))
    return np.mean(found, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    trials = parser.parse_args().trials
    print(f"Coverage of the 95% interval, {trials} runs a cell")
    for draw in (log_normal, small_counts, ties, runaways):
        cells = {pairs: coverage(draw, pairs, trials) for pairs in (3, 5, 10)}
        print(
            draw.__name__,
            *(f"| {n} pairs {total:.1%} (typical {typical:.1%})" for n, (total, typical) in cells.items()),
        )
    for draw in DESIGNS:
        cells = {size: design_coverage(draw, size, trials) for size in (3, 5, 10)}
        print(
            draw.__name__,
            *(f"| {n}: {held:.1%} ({odd} discordant)" for n, (held, odd) in cells.items()),
            flush=True,
        )
    for pairs in (3, 5, 10):
        behind, recommended = false_choices(pairs, trials // 4)
        print(
            f"{pairs} pairs, equal arms: a verdict {false_verdicts(pairs, trials):.1%};",
            f"of {ARMS}, one is behind {behind:.1%} and one recommended {recommended:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
