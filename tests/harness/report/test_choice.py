"""With more than two arms, the first sentence chooses among them all."""

import pytest

from bimode.harness.analysis.loading import load_run
from bimode.harness.report.summary import summarise
from bimode.harness.spreadsheet.dialect import Dialect
from tests.harness.analysis.synthetic import rows, run_of


def choice_among(effects, change=lambda row: {}, **options):
    summary = summarise(run_of([row | change(row) for row in rows(effects, **options)]))
    [choice], [headline] = summary.choices, summary.headlines
    assert headline.text == choice.headline
    return choice


def test_a_clear_winner_is_named_with_its_margin_over_the_next():
    choice = choice_among({"repl": 1, "a": 0.9, "z": 0.5})
    assert (choice.recommended, choice.rivals[0].arm) == ("z", "a")
    assert choice.headline.startswith("Of 3 arms, z is the best: it took 4")
    assert "fewer rounds than the next, a (" in choice.headline


def test_arms_that_cannot_be_told_from_the_best_are_named_and_none_is_recommended():
    choice = choice_among({"repl": 1, "a": 0.5, "b": 0.5, "c": 0.5}, seeds=3, noise=0.3)
    tied = sorted({"a", "b", "c"} - {choice.best})
    assert sorted(rival.arm for rival in choice.rivals if rival.standing == "cannot tell") == tied
    first_sentence = choice.headline.split(". ")[0]
    assert choice.recommended is None and first_sentence.endswith("cannot be told from it")


def test_the_margins_interval_is_wider_for_having_picked_the_best():
    summary = summarise(run_of(rows({"repl": 0.7, "a": 1, "b": 1, "z": 0.5})))
    picked, plain = summary.choices[0].rivals[0], summary.comparisons_of("z", None)["rounds"]
    assert picked.change == plain.change and picked.low < plain.low < plain.high < picked.high


def test_a_cheap_arm_that_succeeds_less_often_is_passed_over_and_named():
    def give_up(row):
        return {"success": 0, "rounds": 1} if row["arm"] == "cheap" and row["seed"] <= 3 else {}

    choice = choice_among({"repl": 1, "good": 0.6, "cheap": 0.3}, give_up)
    assert (choice.recommended, choice.less_successful) == ("good", ["cheap"])
    assert "cheap (28 of 40) may succeed less often" in choice.headline


def test_an_arm_that_played_only_the_easy_seeds_gains_nothing():
    records = rows({"repl": 1, "good": 0.7, "partial": 1}, noise=0.05)
    hard = [row | {"rounds": row["rounds"] * (10 if row["seed"] > 3 else 1)} for row in records]
    kept = [row for row in hard if row["arm"] != "partial" or row["seed"] <= 3]
    assert summarise(run_of(kept)).choices[0].best == "good"


def test_an_arm_whose_success_is_unknown_is_not_ranked_first_on_success():
    records = [
        {key: row[key] for key in ("task", "seed", "arm")}
        | {"success": None if row["arm"] == "unchecked" else 1}
        for row in rows({"repl": 1, "a": 1, "unchecked": 1})
    ]
    [choice] = summarise(run_of(records)).choices
    assert choice.metric == "success" and choice.best in ("repl", "a")


def test_one_arms_errors_lead_and_nothing_is_recommended():
    choice = choice_among(
        {"repl": 1, "a": 0.9, "z": 0.5},
        lambda row: {"status": "error"} if row["arm"] == "a" and row["seed"] > 5 else {},
    )
    assert choice.headline.startswith("No arm is recommended: errors ended 20 of 40 episodes of a.")
    assert (choice.best, choice.recommended) == ("z", None)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"source": "scripted"}, "No verdict: scripted"),
        ({"success": None}, "Success is unknown"),
        ({"success": 0}, "No arm solved any"),
    ],
)
def test_without_evidence_of_success_nothing_is_recommended(fields, words):
    choice = choice_among({"repl": 1, "a": 0.9, "z": 0.5}, lambda row: fields)
    assert choice.recommended is None and words in choice.headline


def test_the_published_arms_are_all_covered_whatever_they_are_called(outside_data):
    dialect = Dialect.from_flags(["arm=condition", "repeat=run"])
    run = load_run(outside_data / "axi-browser-runs.csv", dialect=dialect)
    run.table["arm"] = run.table["arm"].replace("agent-browser-axi", "my-axi")
    [choice] = summarise(run).choices
    assert choice.headline.startswith("Of 7 arms, my-axi is the best")
    assert sorted(choice.less_successful) == ["chrome-devtools-mcp-search", "pinchtab"]
    assert "every episode" not in choice.headline
