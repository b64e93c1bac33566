"""The gate on one metric: what fails it, what passes it, and what it says."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

from bimode.harness.analysis.evidence import paired_shift
from bimode.harness.analysis.metric_gate import Rule, gate_metric
from bimode.harness.analysis.stages import levels, stage_ends
from bimode.harness.errors import UsageError
from tests.benchmarks import gate as simulation
from tests.harness.analysis.synthetic import rows, run_of, write_run
from tests.harness.report.test_commands import bimode

ARMS = ("--base-arm", "base", "--new-arm", "new")


def episodes(factor=1, seeds=5, noise=0.1, change=lambda row: {}):
    made = rows({"base": 1, "new": factor}, seeds=seeds, noise=noise)
    return [row | change(row) if row["arm"] == "new" else row for row in made]


def ruling_on(records, **rule):
    run = run_of(records)
    (ruling,) = gate_metric(run, run, Rule.of(**rule), ("base", "new")).rulings
    return ruling


@pytest.mark.parametrize(
    ("factor", "noise", "outcome"),
    [
        (1, 0.1, "pass"),
        (0.5, 0.1, "pass"),
        (1.06, 0.01, "pass"),
        (1.3, 0.1, "regression"),
        (1, 0.9, "cannot tell"),
    ],
)
def test_it_fails_past_the_threshold_and_passes_under_the_margin(factor, noise, outcome):
    ruling = ruling_on(episodes(factor, noise=noise))
    assert ruling.outcome == outcome
    assert "Over 20 pairs of 4 tasks" in ruling.sentence and "this many pairs catch" in ruling.sentence


def test_its_interval_is_the_paired_t_interval_of_the_log_ratios():
    gaps = np.random.default_rng(0).normal(0.1, 0.3, 12)
    wanted = np.expm1(stats.ttest_1samp(gaps, 0).confidence_interval())
    assert paired_shift(gaps).bounds(0.025) == pytest.approx(wanted)


def test_one_runaway_in_the_base_does_not_hide_a_rise():
    records = episodes(1.4)
    records[0]["tokens"] *= 8
    assert ruling_on(records).outcome == "regression"


def test_one_task_that_blows_up_fails_it_though_the_rest_got_cheaper():
    ruling = ruling_on(
        episodes(0.7, change=lambda row: {"tokens": row["tokens"] * 4} if row["task"] == "jobs" else {})
    )
    assert ruling.outcome == "regression" and "jobs alone takes" in ruling.sentence
    assert ruling.change < 0.1 and ruling.tasks[0].task == "jobs"


def test_giving_up_early_is_no_saving():
    def give_up(row):
        return {"success": 0, "tokens": 50} if row["seed"] == 1 else {}

    ruling = ruling_on(episodes(1.3, change=give_up))
    assert (ruling.outcome, ruling.pairs) == ("regression", 16) and ruling.change == pytest.approx(
        0.3, abs=0.1
    )


def test_a_failure_that_ran_long_still_counts():
    ruling = ruling_on(
        episodes(change=lambda row: {"success": 0, "tokens": 10**6} if row["seed"] == 1 else {})
    )
    assert ruling.pairs == 20 and ruling.outcome != "pass"


def test_success_fails_when_detectably_lower_or_under_the_minimum_and_else_says_what_was_missed():
    def failing(seeds):
        return episodes(change=lambda row: {"success": int(row["seed"] > seeds or row["task"] == "jobs")})

    assert ruling_on(failing(3)).sentence.startswith("Success fell from 100% to 55%")
    lenient, strict = ruling_on(failing(1)), ruling_on(failing(1), min_success=0.9)
    assert lenient.outcome == "pass" and lenient.missed_drop > 0.15
    assert f"{100 * lenient.missed_drop:.0f} points could have been missed" in lenient.success_sentence
    assert strict.outcome == "regression" and "minimum of 90%" in strict.sentence
    assert ruling_on(failing(1), min_success=0.85).outcome == "pass"


def test_counts_that_never_vary_or_are_zero_get_an_outcome():
    def constant(base, new):
        return [row | {"rounds": {"base": base, "new": new}[row["arm"]]} for row in episodes()]

    assert ruling_on(constant(7, 7), metric="rounds").outcome == "pass"
    assert ruling_on(constant(7, 9), metric="rounds").outcome == "regression"
    free = [row | {"cost_usd": 0} for row in episodes()]
    assert ruling_on(free, metric="cost_usd").outcome == "pass"


def test_samples_that_nothing_pairs_are_compared_within_their_tasks():
    def unpaired(factor):
        return [row | {"seed": None, "source": "imported"} for row in episodes(factor, seeds=15)]

    assert [ruling_on(unpaired(factor)).outcome for factor in (1, 1.5)] == ["pass", "regression"]


@pytest.mark.parametrize(
    ("records", "words", "broken"),
    [
        (episodes(seeds=1), "a test needs 6", False),
        ([row | {"token_source": "estimated"} for row in episodes()], "(estimated)", True),
        ([row | {"source": "scripted"} for row in episodes()], "Scripted", True),
        (
            episodes(change=lambda row: {"status": "error"} if row["seed"] < 3 else {}),
            "8 of 40 episodes",
            True,
        ),
    ],
)
def test_it_says_why_it_cannot_tell(records, words, broken):
    ruling = ruling_on(records)
    assert (ruling.outcome, ruling.broken) == ("cannot tell", broken) and words in ruling.sentence


def test_compare_prints_markdown_with_the_tasks_that_moved_and_the_pair_to_read(tmp_path):
    def spoil(row):
        return {"tokens": row["tokens"] * 3} if (row["task"], row["seed"]) == ("shop", 2) else {}

    records = [row | {"task": row["task"].replace("feed", "<b>|@x")} for row in episodes(1.3, change=spoil)]
    run = write_run(tmp_path, records)
    result = bimode("compare", run, run, *ARMS, "--metric", "tokens", "--markdown")
    assert result.exit_code == 1 and result.output.startswith("## bimode gate: regression")
    assert "<b>" not in result.output and "| shop " in result.output
    printed = json.loads(bimode("compare", run, run, *ARMS, "--metric", "tokens", "--json").output)
    first = printed["rulings"][0]["read_first"]
    assert [json.loads((run / name).read_text())["arm"] for name in first] == ["base", "new"]
    assert all("shop_s2" in name for name in first)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--metric success", "Success is always guarded"),
        ("--metric tokens --margin 25", "--margin is a share"),
        ("--metric tokens --min-success nan", "--min-success is a share"),
        ("--metric tokens --threshold 0.3", "at least --threshold"),
        ("--margin 0.3", "need --metric"),
        ("--metric tokens --time", "--metric time_s"),
        ("--json --markdown", "not both"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(tmp_path, flags, words):
    with pytest.raises(UsageError, match=words):
        bimode("compare", tmp_path, tmp_path, *flags.split())


def test_the_stages_bounds_are_the_published_ones_and_spend_exactly_the_risk():
    """Kim and DeMets' quadratic spending, four equal looks, one-sided 2.5%."""
    bounds = -special.ndtri(levels(stage_ends(40), 0.025))
    assert bounds == pytest.approx([2.955, 2.559, 2.301, 2.092], abs=0.003)
    ends = np.array(stage_ends(26))
    sums = np.random.default_rng(0).normal(size=(200_000, 26)).cumsum(axis=1)[:, ends - 1]
    crossed = (sums / np.sqrt(ends) > -special.ndtri(levels(tuple(ends), 0.025))).any(axis=1)
    assert crossed.mean() == pytest.approx(0.025, abs=0.001)


def test_on_real_runs_it_seldom_alarms_and_mostly_catches_30_percent(outside_data):
    draw = partial(simulation.resample, outside_data / "axi-browser-runs.csv", "agent-browser")
    same, risen = (simulation.rates(partial(draw, factor=f), simulation.fixed, Rule(), 60) for f in (1, 1.3))
    assert same["regression"] < 0.1 and same["pass"] > 0.7 and risen["regression"] > 0.7


@pytest.mark.parametrize("arms", [{"base": 1}, {"base": 1, "new": 2}])
def test_a_plan_from_one_arm_or_two_says_what_a_gate_costs_and_catches(tmp_path, arms):
    pilot = write_run(tmp_path, rows(arms, seeds=8, noise=0.3))
    plan = json.loads(bimode("plan", "--gate", "--from", pilot, "--json").output)
    *smaller, advised = plan["sizes"]
    assert advised == plan["advised"] and min(advised["passes"], advised["catches"]) >= 0.8
    assert smaller and all(min(size["passes"], size["catches"]) < 0.8 for size in smaller)
    assert advised["usual_cost_usd"] < advised["most_cost_usd"]
    budget = smaller[-1]["most_cost_usd"] + 0.01
    output = bimode("plan", "--gate", "--from", pilot, "--budget", budget).output
    assert output.startswith(f"With {smaller[-1]['pairs_per_task']} pairs a task")
