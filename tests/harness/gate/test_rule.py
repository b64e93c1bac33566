"""The rule for live runs: what fails it, what passes it, and what it says."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import special

from bimode.base.errors import UsageError
from bimode.harness.gate.compare import compare_runs
from bimode.harness.gate.settings import Rule
from bimode.harness.gate.stages import levels, stage_ends
from bimode.harness.report.summary import summarise
from tests.benchmarks import gate as simulation
from tests.harness.analysis.synthetic import rows, run_of, write_run
from tests.harness.report.test_commands import bimode

ARMS = ("--base-arm", "base", "--new-arm", "new")


def episodes(factor=1, seeds=5, noise=0.1, change=lambda row: {}):
    made = rows({"base": 1, "new": factor}, seeds=seeds, noise=noise)
    return [row | change(row) if row["arm"] == "new" else row for row in made]


def verdict_on(records, **rule):
    run = run_of(records)
    (verdict,) = compare_runs(run, run, Rule.of(**rule), arms=("base", "new")).verdicts
    return verdict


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
    verdict = verdict_on(episodes(factor, noise=noise))
    assert verdict.outcome == outcome
    assert "Over 20 pairs of 4 tasks" in verdict.sentence
    assert ("This many pairs catch" in verdict.sentence) == (outcome != "regression")


@pytest.mark.parametrize("noise", [0.05, 0.25])
def test_the_rise_that_it_says_it_catches_is_caught_four_times_in_five(noise):
    def draw(factor, rng):
        return verdict_on(rows({"base": 1, "new": factor}, seeds=5, noise=noise, rng=rng))

    promised = np.median([draw(1, rng).catches or np.inf for rng in range(15)])
    caught = [draw(1 + promised, rng).outcome == "regression" for rng in range(100)]
    assert np.mean(caught) == pytest.approx(0.8, abs=0.12)


def test_its_estimates_are_the_reports():
    records = episodes(1.2, change=lambda row: {"success": 0, "tokens": 50} if row["seed"] == 1 else {})
    verdict, reported = (
        verdict_on(records),
        summarise(run_of(records), "base").comparisons_of("new", None)["tokens"],
    )
    names = {"change", "geometric_change", "arm_mean", "baseline_mean", "pairs"}
    assert verdict.model_dump(include=names) == reported.model_dump(include=names)


def test_one_runaway_in_the_base_does_not_hide_a_rise():
    records = episodes(1.4)
    records[0]["tokens"] *= 8
    assert verdict_on(records).outcome == "regression"


def test_one_task_that_blows_up_fails_it_though_the_rest_got_cheaper():
    verdict = verdict_on(
        episodes(0.7, change=lambda row: {"tokens": row["tokens"] * 4} if row["task"] == "jobs" else {})
    )
    assert verdict.outcome == "regression" and "jobs alone takes" in verdict.sentence
    assert verdict.geometric_change < 0.1 and verdict.tasks[0].task == "jobs"


def test_giving_up_early_is_no_saving():
    def give_up(row):
        return {"success": 0, "tokens": 50} if row["seed"] == 1 else {}

    verdict = verdict_on(episodes(1.3, change=give_up))
    assert verdict.outcome == "regression" and "where both succeeded rose by" in verdict.sentence


def test_a_failure_that_ran_long_still_counts():
    verdict = verdict_on(
        episodes(change=lambda row: {"success": 0, "tokens": 10**6} if row["seed"] == 1 else {})
    )
    assert verdict.pairs == 20 and verdict.outcome != "pass"


def test_success_fails_when_detectably_lower_or_under_the_minimum_and_else_says_what_was_missed():
    def failing(seeds):
        return episodes(change=lambda row: {"success": int(row["seed"] > seeds or row["task"] == "jobs")})

    assert verdict_on(failing(3)).sentence.startswith("Success fell from 100% to 55%")
    assert "minimum of 90%" in verdict_on(failing(1), min_success=0.9).sentence
    assert verdict_on(failing(1), min_success=0.9).outcome == "regression"
    one_failure = episodes(change=lambda row: {"success": int((row["task"], row["seed"]) != ("shop", 1))})
    lenient = verdict_on(one_failure, min_success=0.95)
    assert lenient.outcome == "pass" and lenient.missed_drop > 0.05
    assert f"{100 * lenient.missed_drop:.0f} points could have been missed" in lenient.success_sentence


def test_a_steep_fall_in_success_on_few_pairs_does_not_pass():
    verdict = verdict_on(
        episodes(seeds=2, change=lambda row: {"success": int(row["seed"] == 1 and row["task"] != "shop")})
    )
    assert verdict.outcome != "pass" and verdict.suspect and "from 100% to 38%" in verdict.sentence


@pytest.mark.parametrize("by", ["seed", "repeat"])
def test_a_task_that_is_no_longer_solved_does_not_pass_and_is_named(by):
    records = [
        {"task": f"t{task}", "arm": arm, "seed": 1, by: number, "source": "live", "tokens": 1000 + number}
        | {"success": int((task, arm) != (7, "new"))}
        for task in range(20)
        for number in range(1, 6)
        for arm in ("base", "new")
    ]
    verdict = verdict_on(records)
    assert verdict.outcome != "pass" and "t7 went from 5 of 5 solved to 0 of 5" in verdict.sentence


def test_runaways_that_lift_the_total_over_the_margin_keep_it_from_passing_and_are_named():
    def run_away(row):
        return (
            {"tokens": row["tokens"] * 30} if (row["task"], row["seed"]) in (("shop", 2), ("feed", 9)) else {}
        )

    verdict = verdict_on(episodes(seeds=15, change=run_away))
    assert verdict.outcome != "pass" and verdict.suspect and verdict.geometric_change < 0.25 < verdict.change
    assert {each.episode for each in verdict.behind_total} == {"shop seed 2 new", "feed seed 9 new"}


@pytest.mark.parametrize(
    ("large", "small"), [(1.9, 1), (1, 2)], ids=["the one large task rises", "the small ones double"]
)
def test_a_rise_shows_however_unequal_the_tasks_are(large, small):
    records = [
        row | {"tokens": row["tokens"] * (1000 if row["task"] == "feed" else 1)}
        for row in episodes(
            noise=0.05,
            change=lambda row: {"tokens": row["tokens"] * (large if row["task"] == "feed" else small)},
        )
    ]
    assert verdict_on(records).outcome == "regression"


def test_a_severalfold_rise_needs_few_pairs():
    assert verdict_on(episodes(10)[:2]).outcome == verdict_on(episodes(2, seeds=1)).outcome == "regression"


def test_solving_what_the_base_gave_up_on_is_no_regression():
    records = episodes()
    for row in records:
        if row["arm"] == "base" and row["seed"] <= 3:
            row |= {"success": 0, "tokens": 50}
    assert verdict_on(records).outcome != "regression"


def test_errors_on_both_sides_of_a_pair_are_left_out_and_one_arms_error_is_not():
    def erring(*arms):
        hit = [("shop", 1, arm) for arm in arms]
        return [
            row | {"status": "error"} if (row["task"], row["seed"], row["arm"]) in hit else row
            for row in episodes()
        ]

    assert verdict_on(erring("base", "new")).outcome == "pass"
    for arm in ("base", "new"):
        verdict = verdict_on(erring(arm))
        assert (verdict.outcome, verdict.broken) == ("cannot tell", True)


def test_counts_that_never_vary_or_are_zero_get_an_outcome():
    def constant(base, new):
        return [row | {"rounds": {"base": base, "new": new}[row["arm"]]} for row in episodes()]

    assert verdict_on(constant(7, 7), metric="rounds").outcome == "pass"
    assert verdict_on(constant(7, 9), metric="rounds").outcome == "regression"
    free = [row | {"cost_usd": 0} for row in episodes()]
    assert verdict_on(free, metric="cost_usd").outcome == "pass"


def test_samples_that_nothing_pairs_are_compared_within_their_tasks():
    def unpaired(factor):
        return [row | {"seed": None, "source": "imported"} for row in episodes(factor, seeds=15)]

    assert [verdict_on(unpaired(factor)).outcome for factor in (1, 1.5)] == ["pass", "regression"]


@pytest.mark.parametrize(
    ("records", "words", "broken"),
    [
        (episodes(seeds=1), "a pass needs 6", False),
        ([row | {"token_source": "estimated"} for row in episodes()], "(estimated)", True),
        (
            episodes(change=lambda row: {} if row["task"] == "shop" else {"tokens": None}),
            "NEW lacks tokens for 15 of 20 episodes (feed, flights, jobs)",
            True,
        ),
        (
            episodes(change=lambda row: {} if row["seed"] == 1 else {"success": None}),
            "NEW lacks success for 16 of 20",
            True,
        ),
        ([row | {"source": "scripted"} for row in episodes()], "Scripted", True),
        (
            episodes(change=lambda row: {"status": "error"} if row["seed"] < 3 else {}),
            "8 of 20 episodes in NEW ended in an error, and 0 of 20 in BASE",
            True,
        ),
    ],
)
def test_it_says_why_it_cannot_tell(records, words, broken):
    verdict = verdict_on(records, metric="tokens")
    assert (verdict.outcome, verdict.broken) == ("cannot tell", broken) and words in verdict.sentence


def test_compare_prints_markdown_with_the_tasks_that_moved_and_the_pair_to_read(tmp_path):
    def spoil(row):
        return {"tokens": row["tokens"] * 3} if (row["task"], row["seed"]) == ("shop", 2) else {}

    records = [row | {"task": row["task"].replace("feed", "<b>|@x")} for row in episodes(1.3, change=spoil)]
    run = write_run(tmp_path, records)
    result = bimode("compare", run, run, *ARMS, "--metric", "tokens", "--markdown")
    assert result.exit_code == 1 and result.output.startswith("## bimode gate: regression")
    assert "<b>" not in result.output and "| shop " in result.output
    printed = json.loads(bimode("compare", run, run, *ARMS, "--metric", "tokens", "--json").output)
    view = "report.html#left=shop_s2_r1_base&right=shop_s2_r1_new"
    assert printed["verdicts"][0]["read_first"] == [f"{run}/{view}"] and f"{view})" in result.output
    assert "has no report yet" in result.output


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--metric success", "Success is always guarded"),
        ("--threshold 0.3 --margin 0.2", "at least --threshold"),
        ("--json --markdown", "not both"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(tmp_path, flags, words):
    with pytest.raises(UsageError, match=words):
        bimode("compare", tmp_path, tmp_path, *flags.split())


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [("--margin", "25", "equal to 1"), ("--min-success", "nan", "equal to 1")],
)
def test_a_share_outside_its_range_is_refused(tmp_path, flag, value, words):
    result = bimode("compare", tmp_path, tmp_path, flag, value)
    assert result.exit_code == 2 and flag in result.output and words in result.output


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


def test_a_plan_agrees_with_what_the_gate_then_does(tmp_path):
    pilot = write_run(tmp_path, rows({"base": 1, "new": 1}, seeds=40, noise=simulation.NOISE))
    plan = json.loads(bimode("plan", "--gate", "--from", pilot, "--json").output)["advised"]
    draw = partial(simulation.made_up, 4 * plan["pairs_per_task"])
    same, risen = (
        simulation.rates(partial(draw, factor=f), simulation.staged, Rule(), 100) for f in (1, 1.3)
    )
    assert (same["pass"], risen["regression"]) == pytest.approx((plan["passes"], plan["catches"]), abs=0.12)
    assert same["episodes"] == pytest.approx(plan["usual_episodes"], rel=0.15)


@pytest.mark.parametrize(("fields", "setting"), [({}, "seeds"), ({"seed": None}, "repeats")])
def test_a_plan_names_the_setting_that_gives_more_pairs(tmp_path, fields, setting):
    records = [row | {"repeat": 1 if not fields else row["seed"]} | fields for row in rows(seeds=4)]
    assert f"Set `{setting}`" in bimode("plan", "--gate", "--from", write_run(tmp_path, records)).output


def test_allow_inconclusive_excuses_a_want_of_pairs_and_nothing_else(tmp_path):
    def status(name, records):
        run = write_run(tmp_path / name, records)
        return bimode("compare", run, run, *ARMS, "--allow-inconclusive").exit_code

    def once(**fields):
        return episodes(change=lambda row: fields if (row["task"], row["seed"]) == ("feed", 1) else {})

    assert status("few", episodes(seeds=1)) == 0
    assert status("runaway", once(tokens=10**7)) == status("error", once(status="error")) == 3
