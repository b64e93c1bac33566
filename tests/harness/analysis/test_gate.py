"""The gate passes, fails or says that it cannot tell, each for a stated reason."""

import pytest

from bimode.harness.analysis.gate import run_gate
from bimode.harness.analysis.run import load_run
from bimode.harness.errors import UsageError
from tests.harness.analysis.synthetic import rows, run_of, write_run


def gate(base, new, **options):
    return run_gate(run_of(base), run_of(new), **options)


def scaled(records, metric, factor):
    return [row | {metric: row[metric] * factor} for row in records]


def failing(result):
    return {check.metric for check in result.checks if check.outcome == "regression"}


def test_much_data_pass_and_little_data_cannot_tell():
    assert gate(rows(seeds=200), rows(seeds=200, rng=1)).outcome == "pass"
    assert gate(rows(seeds=3), rows(seeds=3, rng=1)).outcome == "cannot tell"


def test_a_run_passes_against_itself():
    assert gate(rows(seeds=2), rows(seeds=2)).outcome == "pass"


def test_a_worse_metric_fails_and_a_better_one_does_not():
    assert failing(gate(rows(), scaled(rows(rng=1), "tokens", 2))) == {"tokens"}
    assert failing(gate(rows(), scaled(rows(), "rounds", 1.5))) == {"rounds"}
    assert gate(rows(), scaled(rows(), "rounds", 0.5)).outcome == "pass"
    assert gate(rows(), scaled(rows(), "rounds", 1.5), threshold=0.6).outcome == "pass"


def test_fewer_successes_fail():
    assert failing(gate(rows(), [row | {"success": row["seed"] % 2} for row in rows()])) == {"success"}


def test_time_is_gated_only_on_request():
    slow = scaled(rows(), "time_s", 3)
    assert gate(rows(), slow).outcome == "pass"
    assert failing(gate(rows(), slow, time=True)) == {"time_s"}


def test_two_arms_of_one_run_can_face_each_other():
    run = rows({"heredoc": 1, "candidate": 2})
    assert gate(run, run, arms=("heredoc", "candidate")).outcome == "regression"


@pytest.mark.parametrize("fields", [{"source": "scripted"}, {"status": "error"}, {"rounds": None}])
def test_what_was_not_measured_does_not_pass(fields):
    assert gate(rows(), rows(**fields)).outcome == "cannot tell"


@pytest.mark.parametrize(("column", "name"), [("task", "shop"), ("arm", "heredoc")])
def test_a_missing_task_or_arm_is_a_usage_error(column, name):
    with pytest.raises(UsageError, match=name):
        gate(rows(), [row for row in rows() if row[column] != name])


def test_a_changed_task_is_refused_and_other_changes_are_named(tmp_path):
    def folder(name, shop, chromium):
        manifest = {"tasks": {"shop": shop}, "versions": {"chromium": chromium}}
        return load_run(write_run(tmp_path / name, rows(seeds=1), **manifest))

    base = folder("base", "a", "155")
    assert run_gate(base, folder("upgraded", "a", "156")).changed == ["versions.chromium: 155 -> 156"]
    with pytest.raises(UsageError, match="changed between the runs: shop"):
        run_gate(base, folder("edited", "b", "155"))


def test_between_replays_one_lost_success_or_larger_output_fails():
    base = rows(seeds=1, source="replayed", token_source="estimated")
    same = gate(base, scaled(base, "rounds", 2))
    assert (same.outcome, "measures anew" in same.notes[0]) == ("pass", True)
    assert failing(gate(base, [base[0] | {"success": 0}, *base[1:]])) == {"success"}
    assert failing(gate(base, [base[0] | {"status": "error", "success": None}, *base[1:]])) == {"success"}
    assert failing(gate(base, scaled(base, "tokens", 1.2))) == {"tokens"}


def test_without_spread_the_test_weighs_the_tasks_as_the_change_does():
    def run(long, short):
        return [
            row | {"rounds": long if row["task"] == "feed" else short}
            for row in rows(seeds=30)
            if row["task"] != "feed" or row["seed"] <= 2
        ]

    # Two pairs carry the whole worsening. The ninety that got better are no evidence for it.
    assert not failing(gate(run(20, 3), run(40, 2)))


def test_a_replay_whose_calls_are_now_refused_is_a_regression():
    base = rows(seeds=1, source="replayed")
    result = gate(base, [row | {"success": 0, "rounds": 0} for row in base])
    assert failing(result) == {"success"}
    assert any(note.startswith("NEW: No browser code ran") for note in result.notes)
