"""`bimode compare` on two runs: which metric it takes, what it refuses, and the check of two replays."""

import pytest

from bimode.base.errors import UsageError
from bimode.harness.analysis.loading import load_run
from bimode.harness.gate.compare import compare_runs
from bimode.harness.gate.settings import Rule
from tests.harness.analysis.synthetic import rows, run_of, write_run


def gate(base, new, time=False, arms=None, **rule):
    return compare_runs(run_of(base), run_of(new), Rule.of(**rule), time=time, arms=arms)


def scaled(records, metric, factor):
    return [row | {metric: row[metric] * factor} for row in records]


def failing(result):
    return {each.metric for each in (*result.checks, *result.verdicts) if each.outcome == "regression"}


def test_two_like_runs_pass_and_little_data_cannot_tell():
    assert gate(rows(seeds=20), rows(seeds=20, rng=1)).outcome == "pass"
    assert gate(rows(seeds=1), rows(seeds=1, rng=1)).outcome == "cannot tell"


def test_a_run_passes_against_itself():
    assert gate(rows(seeds=2), rows(seeds=2)).outcome == "pass"


def test_the_metric_is_the_providers_tokens_or_else_the_primary_one():
    assert failing(gate(rows(), scaled(rows(), "tokens", 2))) == {"tokens"}
    assert gate(rows(), scaled(rows(), "rounds", 2)).outcome == "pass"
    estimated = rows(token_source="estimated")
    assert failing(gate(estimated, scaled(estimated, "rounds", 1.5))) == {"rounds"}
    assert gate(estimated, scaled(estimated, "rounds", 0.5)).outcome == "pass"
    assert gate(estimated, scaled(estimated, "rounds", 1.5), threshold=0.6).outcome == "pass"


def test_fewer_successes_fail():
    assert gate(rows(), [row | {"success": row["seed"] % 2} for row in rows()]).outcome == "regression"


def test_time_is_gated_only_on_request():
    slow = scaled(rows(), "time_s", 3)
    assert gate(rows(), slow).outcome == "pass"
    assert failing(gate(rows(), slow, time=True)) == {"time_s"}


def test_two_arms_of_one_run_can_face_each_other():
    run = rows({"heredoc": 1, "candidate": 2})
    assert gate(run, run, arms=("heredoc", "candidate")).outcome == "regression"


@pytest.mark.parametrize(
    "fields",
    [
        {"source": "scripted"},
        {"status": "error"},
        {"tokens": None},
        {"token_source": "estimated"},
        {"success": None},
    ],
)
def test_what_was_not_measured_does_not_pass(fields):
    result = gate(rows(), rows(**fields))
    assert (result.outcome, result.only_lacks_pairs) == ("cannot tell", False)


def test_a_run_with_episodes_missing_does_not_pass(tmp_path):
    base = load_run(write_run(tmp_path, rows(seeds=3)))
    next(tmp_path.glob("episodes/*.json")).unlink()
    result = compare_runs(base, load_run(tmp_path), Rule())
    assert (result.outcome, result.only_lacks_pairs) == ("cannot tell", False)
    assert result.faults == ["NEW has 1 episode missing or damaged. Resume it."]


def test_a_table_with_fewer_seeds_passes_and_one_that_lost_some_rows_does_not():
    assert gate(rows(), [row for row in rows() if row["seed"] <= 5]).outcome == "pass"
    result = gate(rows(), [row for row in rows() if (row["task"], row["seed"]) != ("shop", 2)])
    assert (
        result.outcome == "cannot tell"
        and "NEW has no episode for shop seed 2" in result.verdicts[0].sentence
    )


@pytest.mark.parametrize(("column", "name"), [("task", "shop"), ("arm", "heredoc")])
def test_a_missing_task_or_arm_is_a_usage_error(column, name):
    with pytest.raises(UsageError, match=name):
        gate(rows(), [row for row in rows() if row[column] != name])


def test_a_changed_task_is_refused_and_other_changes_are_named(tmp_path):
    def folder(name, shop, chromium):
        manifest = {"tasks": {"shop": shop}, "versions": {"chromium": chromium}}
        return load_run(write_run(tmp_path / name, rows(seeds=1), **manifest))

    base = folder("base", "a", "155")
    assert compare_runs(base, folder("upgraded", "a", "156"), Rule()).changed == [
        "versions.chromium: 155 -> 156"
    ]
    with pytest.raises(UsageError, match="changed between the runs: shop"):
        compare_runs(base, folder("edited", "b", "155"), Rule())


def test_between_replays_one_lost_success_or_larger_output_fails():
    base = rows(seeds=1, source="replayed", token_source="estimated")
    same = gate(base, scaled(base, "rounds", 2))
    assert (same.outcome, "measures anew" in same.notes[0]) == ("pass", True)
    assert failing(gate(base, [base[0] | {"success": 0}, *base[1:]])) == {"success"}
    assert failing(gate(base, [base[0] | {"status": "error", "success": None}, *base[1:]])) == {"success"}
    assert failing(gate(base, scaled(base, "tokens", 1.2))) == {"tokens"}


def test_between_replays_executing_time_gets_the_rule_on_request():
    base = [row | {"exec_s": row["time_s"]} for row in rows(seeds=3, source="replayed")]
    assert gate(base, scaled(base, "exec_s", 2)).outcome == gate(base, base, time=True).outcome == "pass"
    assert failing(gate(base, scaled(base, "exec_s", 2), time=True)) == {"exec_s"}


def test_a_replay_whose_calls_are_now_refused_is_a_regression():
    base = rows(seeds=1, source="replayed")
    result = gate(base, [row | {"success": 0, "rounds": 0} for row in base])
    assert failing(result) == {"success"}
    assert any(note.startswith("NEW: No browser code ran") for note in result.notes)
