"""The verdict claims what the data show, and no more."""

import re

import pytest

from bimode.harness import load
from bimode.harness.analysis.comparison import Comparison, set_verdicts
from bimode.harness.analysis.loading import load_run
from bimode.harness.record import NO_ROUNDS, REFUSED, CheckResult, Round
from bimode.harness.report import tables
from bimode.harness.report.plan import plan_run
from bimode.harness.report.summary import summarise
from bimode.harness.scheduler.replay_schedule import BUNDLED
from bimode.harness.spreadsheet.table import write_csv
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
    assert verdict.details[0].startswith("Success: no failure in either arm")
    assert verdict.details[1].startswith("Rounds: fewer")
    assert verdict.recommended == "heredoc"
    assert found["rounds"].low < -0.4 < found["rounds"].high
    assert not found["rounds"].provisional


def test_equivalence_needs_enough_pairs():
    same = {"repl": 1, "heredoc": 1}
    assert judged(rows(same, seeds=60))[1]["rounds"].verdict == "equivalent"
    few = judged(rows(same, seeds=3))[1]["rounds"]
    assert (few.verdict, few.provisional) == ("cannot tell", True)


@pytest.mark.parametrize("overlap", [slice(0, 10), slice(30, 40)])
def test_31_of_40_against_30_of_40_cannot_be_told_apart(overlap):
    records = rows()
    for row in of_arm(records, "heredoc")[:9] + of_arm(records, "repl")[overlap]:
        row["success"] = 0
    success = judged(records)[1]["success"]
    assert (success.change, success.verdict) == (pytest.approx(0.025), "cannot tell")


@pytest.mark.parametrize("failures", [6, 20])
def test_a_cheaper_mode_that_succeeds_less_often_is_never_recommended(failures):
    records = rows()
    for row in of_arm(records, "heredoc")[:failures]:
        row["success"] = 0
    summary, found = judged(records)
    assert found["rounds"].verdict == "lower"
    assert summary.verdicts[0].recommended != "heredoc"
    assert "less often" in summary.verdicts[0].headline
    assert found["rounds"].both_succeeded.pairs == 40 - failures


def test_only_the_primary_metric_escapes_correction():
    found = [
        Comparison(arm="a", baseline="b", metric=metric, change=-0.2, low=-0.4, high=-0.01, p=0.04)
        for metric in ("rounds", "tokens", "time_s")
    ]
    found[1].primary = True
    set_verdicts(found)
    assert [c.verdict for c in found] == ["cannot tell", "lower", "cannot tell"]


@pytest.mark.parametrize(
    "records",
    [
        rows()[:2],
        [row | {"rounds": None} for row in rows()[2:]] + rows()[:2],
        rows(source="scripted"),
        [row | {"seed": 1, "repeat": row["seed"]} for row in rows()[:20]],
    ],
    ids=["one pair", "missing cells", "scripted", "repeats of one seed"],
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
    assert (across.change, across.verdict) == (pytest.approx(seeded.change), "lower")


def test_rows_without_seed_or_repeat_are_not_paired_by_their_order():
    records = rows(seed=None, repeat=None)
    ordered = judged(sorted(records, key=lambda row: row["rounds"]))[1]["rounds"]
    assert not ordered.paired
    assert ordered.low == pytest.approx(judged(records)[1]["rounds"].low)


def test_where_a_long_task_flips_the_sign_both_estimates_are_given():
    records = rows({"repl": 1, "heredoc": 0.4})
    for row in of_arm(records, "heredoc")[-10:]:
        row["rounds"] *= 6
    [verdict] = judged(records)[0].verdicts
    assert re.search(r"more rounds than repl in total .* fewer in the typical pair", verdict.headline)
    assert verdict.recommended is None


def test_models_are_compared_only_with_themselves():
    summary = summarise(run_of(rows(model="a") + rows({"repl": 1, "heredoc": 2}, model="b")))
    rounds = {c.model: c.verdict for c in summary.comparisons if c.metric == "rounds"}
    assert rounds == {"a": "lower", "b": "higher"}
    assert "model" not in judged(rows())[1]["rounds"].model_dump()


def test_an_arm_with_its_own_model_is_compared_and_called_confounded():
    summary, found = judged([row | {"model": row["arm"]} for row in rows()])
    assert found["rounds"].pairs == 40
    assert "Confounded" in summary.verdicts[0].headline


def test_estimated_tokens_get_no_price_no_interval_and_no_pooling():
    _, found = judged(rows(token_source="estimated"))
    assert (found["tokens"].verdict, found["tokens"].low) == ("no verdict", None)
    assert "cost_usd" not in found
    summary, found = judged([r | {"token_source": "estimated"} if r["seed"] > 4 else r for r in rows()])
    assert found["tokens"].pairs == 16
    assert any("not pooled" in text for text in summary.warnings)
    apart = [r | {"token_source": "estimated"} if r["arm"] == "repl" else r for r in rows()]
    assert judged(apart)[1]["tokens"].change is None


def test_in_a_relayed_run_tool_time_is_tested_in_place_of_time():
    def timed(**fields):
        return judged([row | {"tool_s": row["time_s"] / 4} for row in rows(**fields)])[1]

    relayed, live = timed(flags="relayed"), timed()
    assert [relayed[name].verdict for name in ("time_s", "tool_s")] == ["no verdict", "lower"]
    assert [live[name].verdict for name in ("time_s", "tool_s")] == ["lower", "no verdict"]


@pytest.mark.parametrize(
    ("effect", "failed", "headline"),
    [
        (
            0.6,
            0,
            r"Both arms solved every episode \(40 each\)\. heredoc took \S+ fewer rounds .*favours heredoc",
        ),
        (
            1,
            3,
            r"heredoc solved 39 of 40 and repl 38 of 40, which 40 pairs cannot tell apart\. .*may be chance",
        ),
        (0.6, 80, "Neither arm solved any episode"),
    ],
)
def test_the_headline_says_what_was_found(effect, failed, headline):
    records = rows({"repl": 1, "heredoc": effect}, noise=0.4)
    for row in records[:failed]:
        row["success"] = 0
    assert re.match(headline, judged(records)[0].verdicts[0].headline)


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


def test_rubrics_give_three_model_judged_figures_with_the_score_pooled_over_rubrics(tmp_path):
    def graded(row, *results):
        checks = [CheckResult(name="rubric", passed=result, judged_by="judge") for result in results]
        return row | {"checks": checks, "tool_calls": 10, "judge_cost_usd": 0.5}

    first, second = rows({"repl": 1}, seeds=1)[:2]
    summary = summarise(
        load_run(write_run(tmp_path, [graded(first, *[True] * 6), graded(second, True, False)]))
    )
    rubric = summary.arms[0].rubric
    assert (rubric.mean_score, rubric.perfect_rate, rubric.score_per_step) == pytest.approx(
        (7 / 8, 0.5, 0.075)
    )
    assert summary.judge_spend_usd == 1


def through_csv(run, tmp_path):
    (tmp_path / "table.csv").write_text(write_csv(run.table))
    return load_run(tmp_path / "table.csv")


def unseeded(records):
    return [row | {"seed": None, "repeat": row["seed"]} for row in records]


@pytest.mark.parametrize("source", ["imported", None])
def test_ten_logs_against_three_are_independent_samples_and_all_are_used(source):
    records = [r for r in unseeded(rows(source=source))[:20] if r["arm"] == "heredoc" or r["repeat"] <= 3]
    summary, found = judged(records)
    repl, heredoc = (arm.means["rounds"] for arm in summary.arms)
    assert (found["rounds"].paired, found["rounds"].sizes) == (False, (10, 3))
    assert found["rounds"].change == pytest.approx(heredoc / repl - 1)
    assert "(10 and 3)" in summary.verdicts[0].headline


@pytest.mark.parametrize("stored", [True, False], ids=["today's folder", "the first release's"])
def test_copies_of_a_recording_count_once(tmp_path, stored):
    once = unseeded(rows(seeds=3))
    copies = [
        row | {"repeat": row["repeat"] + 3 * again, "replay_of": row["repeat"] if stored else None}
        for row in unseeded(rows(seeds=3, agent="replay", source="replayed"))
        for again in range(4)
    ]
    run, recorded = load_run(write_run(tmp_path, copies, config={"repeats": 4})), judged(once)[1]["rounds"]
    for each in (run, through_csv(run, tmp_path)):
        replayed = summarise(each).comparisons_of("heredoc", None)["rounds"]
        assert (replayed.pairs, replayed.low) == (12, pytest.approx(recorded.low))


@pytest.mark.parametrize("name", ["commands", "mine"])
def test_against_commands_the_verdict_is_on_tool_calls_and_says_so(tmp_path, name):
    records = rows({"repl": 1, name: 1}, seeds=3)
    for row in of_arm(records, name):
        row["rounds"] *= 4
        row["journal"] = [Round(code="snapshot", language="command")] if name == "mine" else []
    run = load_run(write_run(tmp_path, records))
    for each in (run, through_csv(run, tmp_path)):
        summary = summarise(each)
        [verdict], rounds = summary.verdicts, summary.comparisons_of(name, None)["rounds"]
        assert (verdict.metric, verdict.recommended, rounds.verdict) == ("tool_calls", None, "no verdict")
        assert "on tool calls, since a round is one command" in verdict.headline
    assert plan_run(run)[0].metric == "tool_calls"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"flags": REFUSED}, "had calls refused"), ({"flags": NO_ROUNDS}, "ran no"), ({"rounds": 0}, "ran no")],
)
def test_an_arm_that_mostly_did_not_play_its_mode_gets_a_diagnosis_and_no_verdict(fields, cause):
    def with_astray(size):
        records = rows()
        for row in of_arm(records, "repl")[:size]:
            row |= fields | {"success": 0}
        return judged(records)

    summary, found = with_astray(21)
    assert (
        f"No verdict: repl was not played as meant: of 40 episodes, 21 {cause}"
        in summary.verdicts[0].headline
    )
    assert {(c.verdict, c.low) for c in found.values()} == {("no verdict", None)}
    summary, found = with_astray(20)
    assert found["success"].verdict == "higher"
    assert any("repl 20 of 40" in warning for warning in summary.warnings)


@pytest.mark.parametrize(
    "flag", ["refusal", "content-filter", "empty-reply", "read-solutions", "other-browser"]
)
def test_a_flag_that_bears_on_the_figures_is_warned_of(flag):
    first, *rest = rows(seeds=1)
    assert f"flagged {flag}: repl 1 of 4" in " ".join(judged([first | {"flags": flag}, *rest])[0].warnings)


def test_two_players_with_one_agent_and_model_are_read_back_from_their_csv(tmp_path):
    run = run_of(rows(seeds=2, player="low") + rows(seeds=2, rng=1, player="high"))
    comparisons = summarise(through_csv(run, tmp_path)).comparisons
    assert comparisons == summarise(run).comparisons
    assert {c.model for c in comparisons} == {"low", "high"}


def test_the_time_inside_calls_is_one_part_where_no_journal_splits_it():
    times = {"time_s": 10, "model_s": 6, "tool_s": 4}
    parts = {"repl": {"exec_s": 3, "overhead_s": 1, "wait_s": 0}}
    parts["heredoc"] = dict.fromkeys(parts["repl"])
    split, whole = judged([row | times | parts[row["arm"]] for row in rows()])[0].arms
    assert split.time_split == {"model_s": 6} | parts["repl"]
    assert whole.time_split == {"model_s": 6, "unsplit_s": 4}


def changed(records, arm, change):
    return [row | change(row) if row["arm"] == arm else row for row in records]


@pytest.mark.parametrize(
    ("seeds", "failing"), [(1, [1]), (5, [1]), (20, [1])], ids=["all", "a fifth", "a few"]
)
def test_failing_early_is_no_saving(seeds, failing):
    equal = [row | {"rounds": 10 + len(row["task"]) % 4} for row in rows(seeds=seeds)]
    records = changed(
        equal, "heredoc", lambda row: {"success": 0, "rounds": 1} if row["seed"] in failing else {}
    )
    [verdict] = judged(records)[0].verdicts
    assert verdict.recommended != "heredoc" and "favours heredoc" not in verdict.headline


def test_a_saving_is_not_recommended_over_much_higher_success_though_that_may_be_chance():
    records = rows(seeds=5)
    for row in of_arm(records, "heredoc")[::7]:
        row["success"] = 0
    summary, found = judged(records)
    assert (found["success"].verdict, found["rounds"].both_succeeded.direction()) == ("cannot tell", -1)
    assert summary.verdicts[0].recommended is None
    assert "heredoc may succeed less often" in summary.verdicts[0].headline


def test_a_saving_that_holds_where_both_succeeded_survives_one_failure():
    records = rows()
    of_arm(records, "heredoc")[0]["success"] = 0
    assert judged(records)[0].verdicts[0].recommended == "heredoc"


@pytest.mark.parametrize(
    ("rounds", "verdict", "favoured"), [(5, "lower", "heredoc"), (10, "equivalent", None)]
)
def test_pairs_that_all_agree_get_a_verdict(rounds, verdict, favoured):
    summary, found = judged(changed(rows(seeds=25, rounds=10), "heredoc", lambda row: {"rounds": rounds}))
    assert (found["rounds"].verdict, summary.verdicts[0].recommended) == (verdict, favoured)
    assert "chance" not in summary.verdicts[0].headline


def test_a_change_and_its_interval_are_rounded_alike():
    records = changed(
        rows(seeds=25, rounds=1000), "heredoc", lambda row: {"rounds": 935 + 20 * (row["seed"] % 2)}
    )
    assert "5.5% fewer rounds than repl (-5.7 to -5.3%)" in judged(records)[0].verdicts[0].headline


@pytest.mark.parametrize("arm", ["heredoc", "repl"])
def test_one_arms_errors_lead_the_verdict(arm):
    records = changed(rows(), arm, lambda row: {"status": "error"} if row["seed"] > 3 else {})
    summary, _ = judged(records)
    assert summary.headlines[0].text.startswith("No verdict: errors ended")
    assert f"28 of 40 episodes of {arm}" in summary.headlines[0].text
    assert summary.verdicts[0].recommended is None and f"{arm} 28 of 40" in summary.caveats[0]


def test_a_stray_error_is_counted_and_leaves_the_verdict_standing():
    records = rows()
    of_arm(records, "heredoc")[0]["status"] = "error"
    summary, _ = judged(records)
    assert summary.verdicts[0].headline.startswith("Both arms solved every scored episode (39 and 40)")
    assert summary.verdicts[0].recommended == "heredoc" and "heredoc 1 of 40" in summary.caveats[0]


def test_an_arm_whose_values_are_mostly_blank_is_not_recommended():
    summary, _ = judged(
        changed(rows(), "heredoc", lambda row: {} if row["task"] == "shop" else {"rounds": None})
    )
    assert summary.verdicts[0].recommended is None
    assert "lack a value for rounds (heredoc 30 of 40)" in summary.caveats[0]


@pytest.fixture(scope="module")
def study():
    summary = summarise(load_run(BUNDLED / "core"))
    table = tables.headline(summary)
    return summary, {row[0].split()[0]: dict(zip(table.header, row, strict=True)) for row in table.rows}


def test_a_tenfold_tool_time_gets_a_verdict_and_its_row_shows_it(study):
    summary, row_of = study
    assert summary.comparisons_of("repl-timer", None)["tool_s"].verdict == "higher"
    assert row_of["repl-timer"]["against the baseline"].startswith("tool time: more")


def test_a_change_stands_beside_the_two_means_that_it_comes_from(study):
    summary, row_of = study
    assert row_of["heredoc-batched"]["tool time"] == "9.7 s\n-10.2%\nfrom 10.8 s"
    assert row_of["heredoc-batched"]["arm"].endswith("12 pairs")
    for c in summary.comparisons:
        if c.change is not None and c.metric not in ("success", "score"):
            assert c.change == pytest.approx(c.arm_mean / c.baseline_mean - 1)


def test_only_the_caveats_that_bear_on_the_headline_come_first(study):
    summary, _ = study
    assert any("provisional" in caveat for caveat in summary.caveats)
    assert any("Tokens marked est." in note for note in summary.other_notes)
    assert sorted(summary.caveats + summary.other_notes) == sorted(summary.warnings + summary.provenance)


def test_a_failed_repeat_takes_the_one_that_faced_it_out_of_where_both_succeeded():
    records = rows(rounds=10) + changed(rows(repeat=2, rounds=30), "heredoc", lambda row: {"success": 0})
    assert judged(records)[1]["rounds"].both_succeeded.change == 0


def test_the_measured_size_of_requests_gets_the_verdict_that_estimated_tokens_cannot():
    records = [row | {"request_bytes": 4 * row["tokens"]} for row in rows(token_source="estimated")]
    found = summarise(run_of(records)).comparisons_of("heredoc", None)
    assert (found["tokens"].verdict, found["tokens"].low) == ("no verdict", None)
    assert found["request_bytes"].verdict == "lower" and found["request_bytes"].high < 0
