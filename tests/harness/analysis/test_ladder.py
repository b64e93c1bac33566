"""A ladder splits a gap into steps that multiply to it."""

import math

import numpy as np
import pytest

from bimode.base.errors import UsageError
from bimode.harness.analysis.ladder import BUNDLED_LADDER
from bimode.harness.analysis.pairs import TaskSample
from bimode.harness.analysis.ratios import product_ratio, total_ratio
from bimode.harness.report.summary import summarise
from tests.harness.analysis.synthetic import rows, run_of

EFFORT = dict(zip(BUNDLED_LADDER, (0.8, 1, 1, 1.5, 3), strict=True))


def test_the_steps_and_the_causes_each_multiply_to_the_whole_on_the_seeds_that_all_rungs_have():
    records = [
        row for row in rows(EFFORT, noise=0.05) if row["seed"] <= 6 or row["arm"] in BUNDLED_LADDER[1:3]
    ]
    (ladder,) = summarise(run_of(records)).ladders
    whole = ladder.whole.changes["rounds"]
    assert whole.pairs == 24 and whole.low < 0.8 / 3 - 1 < whole.high
    for parts in ([step.changes for step in ladder.steps], ladder.causes.values()):
        assert math.prod(1 + part["rounds"].change for part in parts) == pytest.approx(1 + whole.change)
    found = {cause: changes["rounds"].change for cause, changes in ladder.causes.items()}
    assert found == pytest.approx({"advice": 0.8 / 2 - 1, "mode": 0, "waiting": 1 / 1.5 - 1}, abs=0.04)


def test_steps_that_follow_each_other_have_the_interval_of_their_ends():
    values = np.random.default_rng(0).lognormal(0, 0.3, (3, 4, 5))

    def step(arm, baseline):
        return [TaskSample(str(task), values[arm, task], values[baseline, task]) for task in range(4)]

    assert product_ratio([step(0, 1), step(1, 2)]) == pytest.approx(total_ratio(step(0, 2)))


def test_a_step_whose_pairs_all_agree_has_a_narrow_interval():
    records = [row | {"rounds": round(10 * EFFORT[row["arm"]])} for row in rows(EFFORT, seeds=3)]
    whole = summarise(run_of(records)).ladders[0].whole.changes["rounds"]
    assert whole.change - 0.01 < whole.low < whole.change < whole.high < whole.change + 0.01


def test_a_stretch_of_three_rungs_is_a_ladder_and_two_are_not():
    def ladders(*arms, **fields):
        return summarise(run_of(rows(dict.fromkeys(arms, 1), seeds=2, **fields))).ladders

    assert [step.cause for step in ladders(*BUNDLED_LADDER[1:4])[0].steps] == ["mode", "waiting"]
    assert (
        ladders(*BUNDLED_LADDER[:2], *BUNDLED_LADDER[3:]) == ladders(*BUNDLED_LADDER, source="scripted") == []
    )


def test_a_user_names_the_rungs_of_their_own_ladder():
    run = run_of(rows({"a": 1, "b": 2, "c": 4}))
    (ladder,) = summarise(run, ladder=["a", " B", "c"]).ladders
    assert list(ladder.causes) == ["a against b", "b against c"]
    for named, words in (
        (["a", "b", "a"], "3 or more different arms"),
        (["a", "b", "d"], "no arm named 'd'"),
    ):
        with pytest.raises(UsageError, match=words):
            summarise(run, ladder=named)
