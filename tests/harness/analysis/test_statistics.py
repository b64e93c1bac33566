"""The intervals and tests agree with their references, and hold their stated error rates."""

import numpy as np
import pytest
from scipy import stats

from bimode.base.errors import UsageError
from bimode.harness.analysis.effects import measure
from bimode.harness.analysis.pairs import ArmEpisodes, TaskSample
from bimode.harness.analysis.power import Pilot, detectable, pairs_needed
from bimode.harness.analysis.rates import rate_change, sign_flip_test
from bimode.harness.report.plan import plan_run
from bimode.harness.report.summary import summarise
from tests.benchmarks import coverage
from tests.harness.analysis.synthetic import rows, run_of


def sample(arm, baseline, task="t", paired=True):
    return TaskSample(task, np.array(arm, float), np.array(baseline, float), paired)


@pytest.mark.parametrize("pairs", [3, 5, 10])
def test_the_interval_covers_the_truth_95_times_in_100(pairs):
    total, typical = coverage.coverage(coverage.log_normal, pairs, trials=1500)
    assert 0.93 <= total <= 0.97 and 0.93 <= typical <= 0.97


def test_equal_arms_are_seldom_told_apart_however_many_there_are():
    assert coverage.false_verdicts(5, trials=1000) <= 0.065
    assert coverage.false_choices(5, trials=60)[0] <= 0.1


def test_the_typical_pairs_interval_is_the_paired_t_interval_of_the_log_ratios():
    arm, baseline = np.random.default_rng(0).lognormal(0, 0.3, (2, 12))
    wanted = np.expm1(stats.ttest_rel(np.log(arm), np.log(baseline)).confidence_interval())
    found = measure("cost_usd", [sample(arm, baseline)])
    assert (found.geometric_low, found.geometric_high) == pytest.approx(wanted)


@pytest.mark.parametrize("pairs", [2, 6, 100])
def test_pairs_that_all_agree_say_no_less_than_when_one_is_off(pairs):
    agreed = measure("rounds", [sample([5] * pairs, [10] * pairs)])
    nearly = measure("rounds", [sample([5] * (pairs - 1) + [4], [10] * pairs)])
    assert 0 < np.log1p(agreed.high) - np.log1p(agreed.low) <= np.log1p(nearly.high) - np.log1p(nearly.low)


def test_the_change_is_the_ratio_of_summed_task_means():
    found = measure("rounds", [sample([1, 3], [4, 4]), sample([10, 10, 13], [20, 22, 24])])
    assert found.change == pytest.approx((2 + 11) / (4 + 22) - 1)


def test_wilson_and_mcnemar_agree_with_scipy():
    records = [row | {"success": int(at < 31)} for at, row in enumerate(rows({"repl": 1}))]
    wilson = summarise(run_of(records)).arms[0].intervals["success"]
    assert wilson == pytest.approx(tuple(stats.binomtest(31, 40).proportion_ci(method="wilson")))
    found = rate_change([sample([1] * 8 + [0] * 2 + [1] * 10, [0] * 8 + [1] * 12)])
    assert found.p == pytest.approx(stats.binomtest(8, 10).pvalue)
    assert found.low <= 0 < found.change == pytest.approx(0.3)


def test_a_planned_size_has_the_power_that_it_promises():
    random = np.random.default_rng(1)
    sides = (
        [{"task": str(task), "seed": seed, "rounds": value} for (task, seed), value in np.ndenumerate(values)]
        for values in coverage.effort(random, 2000, 0.8)
    )
    pilot = Pilot(*(ArmEpisodes(run_of(records).table) for records in sides), "rounds")
    pairs = pairs_needed(pilot, 0.2, 0.8)
    runs = [measure("rounds", coverage.samples(*coverage.effort(random, pairs, 0.8))) for _ in range(600)]
    assert 0.76 <= np.mean([run.direction() < 0 for run in runs]) <= 0.9
    assert detectable(pilot, pairs, 0.8) <= 0.2 < detectable(pilot, pairs - 1, 0.8)


def test_a_plan_pays_for_the_repeats_that_its_pilots_pairs_had():
    [once] = plan_run(run_of(rows()))
    [twice] = plan_run(run_of(rows() + rows(repeat=2)))
    assert (twice.pairs_per_task, twice.episodes) == (once.pairs_per_task, 2 * once.episodes)
    assert twice.cost_usd == pytest.approx(2 * once.cost_usd)


def test_a_plans_price_buys_that_plan_back():
    pilot = run_of(rows())
    [wanted] = plan_run(pilot, effect=0.1)
    [afforded] = plan_run(pilot, budget=wanted.cost_usd)
    assert wanted.cost_usd == pytest.approx(pilot.table["cost_usd"].mean() * wanted.episodes)
    assert afforded.pairs_per_task == wanted.pairs_per_task
    assert 0.09 < afforded.effect <= 0.1


@pytest.mark.parametrize(
    ("fields", "budget", "cause"),
    [
        ({"source": "scripted"}, None, "scripted"),
        ({"rounds": 3}, None, "no spread"),
        ({"cost_usd": None}, 5, "cost_usd"),
        ({}, 0.01, "smallest useful run"),
    ],
)
def test_a_pilot_that_cannot_size_a_run_says_why(fields, budget, cause):
    with pytest.raises(UsageError, match=cause):
        plan_run(run_of(rows(**fields)), budget=budget)


@pytest.mark.parametrize("draw", coverage.DESIGNS)
def test_repeats_and_unequal_samples_are_covered_and_interval_and_test_agree(draw):
    held, discordant = coverage.design_coverage(draw, 5, trials=400)
    assert held >= 0.93
    assert discordant == 0


def test_the_sign_flip_test_agrees_with_scipys_enumeration():
    gaps = np.array([0.2, 0.4, -1, 0.6, 1 / 3, 0, 0.8, 1, -0.2, 0.6])
    listed = stats.permutation_test((gaps,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert sign_flip_test(gaps) == pytest.approx(listed.pvalue)


def test_many_small_gains_and_a_few_large_losses_get_no_verdict():
    found = rate_change([sample([1] * 20 + [0] * 5, [0.8] * 20 + [1] * 5)])
    assert (found.change, found.p > 0.5) == (pytest.approx(-0.04), True)
    assert found.low < 0 < found.high


def test_an_arm_that_played_more_of_the_easy_task_does_not_look_better():
    easy = sample([1] * 90 + [0] * 10, [1] * 9 + [0], "easy", paired=False)
    hard = sample([1] + [0] * 9, [1] * 10 + [0] * 90, "hard", paired=False)
    found = rate_change([easy, hard])
    assert (found.change, found.p) == (pytest.approx(0), 1)
