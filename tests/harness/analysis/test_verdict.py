"""The verdict claims what the data show, and no more."""

import pytest

from bimode.harness import load
from bimode.harness.analysis.comparison import Comparison, decide
from bimode.harness.analysis.run import load_run
from bimode.harness.analysis.summary import summarise
from bimode.harness.record import CheckResult
from bimode.harness.storage.files import write_atomically
from bimode.harness.storage.folder import RunFolder
from tests.harness.analysis.synthetic import episode, rows, run_of, write_run


def judged(records):
    summary = summarise(run_of(records))
    return summary, summary.comparisons_of("heredoc", None)


def of_arm(records, arm):
    return [row for row in records if row["arm"] == arm]


def test_a_clear_saving_is_called_fewer_after_success():
    summary, found = judged(rows())
    [verdict] = summary.verdicts
    assert verdict.findings[0].startswith("Success: cannot tell")
    assert verdict.findings[1].startswith("Rounds: fewer")
    assert verdict.recommended == "heredoc"
    assert found["rounds"].low < -0.4 < found["rounds"].high
    assert not found["rounds"].provisional


def test_equivalence_needs_enough_pairs():
    same = {"repl": 1, "heredoc": 1}
    assert judged(rows(same, seeds=60))[1]["rounds"].finding == "equivalent"
    few = judged(rows(same, seeds=3))[1]["rounds"]
    assert (few.finding, few.provisional) == ("cannot tell", True)


@pytest.mark.parametrize("overlap", [slice(0, 10), slice(30, 40)])
def test_31_of_40_against_30_of_40_cannot_be_told_apart(overlap):
    records = rows()
    for row in of_arm(records, "heredoc")[:9] + of_arm(records, "repl")[overlap]:
        row["success"] = 0
    success = judged(records)[1]["success"]
    assert (success.change, success.finding) == (pytest.approx(0.025), "cannot tell")


@pytest.mark.parametrize("failures", [6, 20])
def test_a_cheaper_mode_that_succeeds_less_often_is_never_recommended(failures):
    records = rows()
    for row in of_arm(records, "heredoc")[:failures]:
        row["success"] = 0
    summary, found = judged(records)
    assert found["rounds"].finding == "lower"
    assert summary.verdicts[0].recommended != "heredoc"
    assert "less often" in summary.verdicts[0].headline
    assert found["rounds"].both_succeeded.pairs == 40 - failures


def test_only_the_primary_metric_escapes_correction():
    found = [
        Comparison(arm="a", baseline="b", metric=metric, change=-0.2, low=-0.4, high=-0.01, p=0.04)
        for metric in ("rounds", "tokens", "time_s")
    ]
    decide(found, "tokens")
    assert [c.finding for c in found] == ["cannot tell", "lower", "cannot tell"]


@pytest.mark.parametrize(
    "records",
    [
        rows()[:2],
        [row | {"rounds": 3 if row["arm"] == "heredoc" else 9} for row in rows()],
        [row | {"rounds": None} for row in rows()[2:]] + rows()[:2],
        rows(source="scripted"),
        [row | {"seed": 1, "repeat": row["seed"]} for row in rows()[:20]],
    ],
    ids=["one pair", "zero variance", "missing cells", "scripted", "repeats of one seed"],
)
def test_thin_data_are_never_significant(records):
    summary, found = judged(records)
    assert found["rounds"].change is not None
    assert (found["rounds"].low, found["rounds"].high, summary.verdicts[0].recommended) == (None, None, None)


def test_repeats_without_a_seed_are_pairs_and_lone_episodes_pair_across_tasks():
    seeded = judged(rows())[1]["rounds"]
    unseeded = judged([row | {"seed": None, "repeat": row["seed"]} for row in rows()])[1]["rounds"]
    assert (unseeded.pairs, unseeded.low) == (40, seeded.low)
    across = judged([row | {"task": f"{row['task']}{row['seed']}"} for row in rows()])[1]["rounds"]
    assert (across.change, across.finding) == (pytest.approx(seeded.change), "lower")


def test_rows_without_seed_or_repeat_are_not_paired_by_their_order():
    records = rows(seed=None, repeat=None)
    ordered = judged(sorted(records, key=lambda row: row["rounds"]))[1]["rounds"]
    assert not ordered.paired
    assert ordered.low == pytest.approx(judged(records)[1]["rounds"].low)


def test_a_long_task_that_flips_the_sign_is_warned_of():
    records = rows({"repl": 1, "heredoc": 0.4})
    for row in of_arm(records, "heredoc")[-10:]:
        row["rounds"] *= 6
    assert any("rounds" in text and "geometric mean" in text for text in judged(records)[0].warnings)


def test_models_are_compared_only_with_themselves():
    summary = summarise(run_of(rows(model="a") + rows({"repl": 1, "heredoc": 2}, model="b")))
    rounds = {c.model: c.finding for c in summary.comparisons if c.metric == "rounds"}
    assert rounds == {"a": "lower", "b": "higher"}
    assert "model" not in judged(rows())[1]["rounds"].model_dump()


def test_an_arm_with_its_own_model_is_compared_and_called_confounded():
    summary, found = judged([row | {"model": row["arm"]} for row in rows()])
    assert found["rounds"].pairs == 40
    assert "Confounded" in summary.verdicts[0].headline


def test_estimated_tokens_get_no_price_no_interval_and_no_pooling():
    _, found = judged(rows(token_source="estimated"))
    assert (found["tokens"].finding, found["tokens"].low) == ("no verdict", None)
    assert "cost_usd" not in found
    summary, found = judged([r | {"token_source": "estimated"} if r["seed"] > 4 else r for r in rows()])
    assert found["tokens"].pairs == 16
    assert any("not pooled" in text for text in summary.warnings)
    apart = [r | {"token_source": "estimated"} if r["arm"] == "repl" else r for r in rows()]
    assert judged(apart)[1]["tokens"].change is None


def test_relayed_time_gets_no_verdict_and_the_article_goes_in_a_note():
    summary, found = judged(rows(flags="relayed"))
    assert (found["time_s"].finding, found["rounds"].finding) == ("no verdict", "lower")
    assert any("-44.0%" in note for note in summary.provenance)


def test_every_planned_episode_and_every_dollar_is_accounted_for(tmp_path):
    records = rows(seeds=2, cost_usd=1.0, load=0.95)
    records[0] |= {"status": "error", "error_kind": "provider"}
    folder = RunFolder(write_run(tmp_path, records, jobs=4))
    damaged = folder.episode_path(episode(records[2]).key)
    damaged.write_text("{")
    write_atomically(tmp_path / "attempts" / "old.json", episode(records[0]).model_dump_json())
    summary = summarise(load_run(tmp_path))
    repl = summary.accounts[0]
    assert (repl.planned, repl.scored, repl.errors, repl.missing, repl.superseded) == (8, 6, 1, 1, 1)
    assert (summary.exploratory, summary.spend_usd) == (True, 16)
    assert damaged.name in " ".join(summary.warnings)
    assert "95% busy" in " ".join(summary.warnings)
    with pytest.warns(UserWarning, match=damaged.name):
        assert len(load(tmp_path)) == 15


def test_rubrics_give_three_model_judged_figures(tmp_path):
    def graded(row, *results):
        checks = [CheckResult(name="rubric", passed=result, judged_by="judge") for result in results]
        return row | {"checks": checks, "tool_calls": 10, "judge_cost_usd": 0.5}

    first, second = rows({"repl": 1}, seeds=1)[:2]
    summary = summarise(
        load_run(write_run(tmp_path, [graded(first, True, True), graded(second, True, False)]))
    )
    rubric = summary.arms[0].rubric
    assert (rubric.mean_score, rubric.perfect_rate, rubric.score_per_step) == pytest.approx(
        (0.75, 0.5, 0.075)
    )
    assert summary.judge_spend_usd == 1
