"""The intervals and tests agree with their references, and hold their stated error rates."""

import numpy as np
import pytest
from scipy import stats

from bimode.harness.analysis.intervals import holm, rate_change, ratio_change, sign_flip_test, spreads, wilson
from bimode.harness.analysis.pairs import TaskSample
from bimode.harness.analysis.power import detectable, pairs_needed, plan_run
from bimode.harness.errors import UsageError
from tests.benchmarks import coverage
from tests.harness.analysis.synthetic import rows, run_of


def sample(arm, baseline, task="t", paired=True):
    return TaskSample(task, np.array(arm, float), np.array(baseline, float), paired)


@pytest.mark.parametrize("pairs", [3, 5, 10])
def test_the_interval_covers_the_truth_95_times_in_100(pairs):
    held, _ = coverage.coverage(coverage.log_normal, pairs, trials=1500)
    assert 0.93 <= held <= 0.97


def test_the_gate_seldom_raises_a_false_alarm_and_catches_a_doubling():
    assert coverage.gate_outcomes(5, worsening=0, trials=200)["regression"] <= 0.01
    assert coverage.gate_outcomes(10, worsening=1, trials=20)["regression"] >= 0.9


def test_the_change_is_the_ratio_of_summed_task_means():
    found = ratio_change([sample([1, 3], [4, 4]), sample([10, 10, 13], [20, 22, 24])])
    assert found.change == pytest.approx((2 + 11) / (4 + 22) - 1)


def test_wilson_and_mcnemar_agree_with_scipy():
    assert wilson(31 / 40, 40) == pytest.approx(tuple(stats.binomtest(31, 40).proportion_ci(method="wilson")))
    found = rate_change([sample([1] * 8 + [0] * 2 + [1] * 10, [0] * 8 + [1] * 12)])
    assert found.p == pytest.approx(stats.binomtest(8, 10).pvalue)
    assert found.low <= 0 < found.change == pytest.approx(0.3)


def test_holm_steps_down_and_never_reorders():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_a_planned_size_has_the_power_that_it_promises():
    random = np.random.default_rng(1)
    parts = spreads(coverage.samples(*coverage.effort(random, 5000, 0.8)))
    pairs = pairs_needed(parts, 0.2, 0.8)
    runs = [ratio_change(coverage.samples(*coverage.effort(random, pairs, 0.8))) for _ in range(600)]
    assert 0.76 <= np.mean([run.high < 0 for run in runs]) <= 0.9
    assert detectable(parts, pairs, 0.8) <= 0.2 < detectable(parts, pairs - 1, 0.8)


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


def test_many_small_gains_and_a_few_large_losses_are_no_finding():
    found = rate_change([sample([1] * 20 + [0] * 5, [0.8] * 20 + [1] * 5)])
    assert (found.change, found.p > 0.5) == (pytest.approx(-0.04), True)
    assert found.low < 0 < found.high


def test_an_arm_that_played_more_of_the_easy_task_does_not_look_better():
    easy = sample([1] * 90 + [0] * 10, [1] * 9 + [0], "easy", paired=False)
    hard = sample([1] + [0] * 9, [1] * 10 + [0] * 90, "hard", paired=False)
    found = rate_change([easy, hard])
    assert (found.change, found.p) == (pytest.approx(0), 1)
