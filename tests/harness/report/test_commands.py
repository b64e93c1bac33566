"""`bimode report`, `compare`, `plan` and `history`, as their user runs them."""

import json

import pytest
from typer.testing import CliRunner

from bimode.base.errors import UsageError
from bimode.harness.cli import app
from bimode.harness.report.writing import publish
from tests.harness.analysis.synthetic import rows, write_run


def bimode(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = write_run(tmp_path_factory.mktemp("run"), rows(seeds=3))
    publish(path)
    return path


def test_a_report_is_the_same_bytes_each_time(run, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    for out in (first, second):
        assert "Rounds: fewer" in bimode("report", run, "--out", out).output
    written = [path.relative_to(first) for path in first.rglob("*.*")]
    assert len(written) == 10
    assert all((first / path).read_bytes() == (second / path).read_bytes() for path in written)


def test_a_runs_csv_gives_the_same_comparisons_as_the_run(run):
    printed = json.loads(bimode("report", run / "episodes.csv", "--json").output)
    assert printed["comparisons"] == json.loads((run / "summary.json").read_text())["comparisons"]


def test_a_csv_needs_only_one_metric_and_is_never_overwritten(tmp_path):
    text = "task,arm,tokens,mine\na,<b>|old,10,x\na,<b>|old,12,x\na,new,5,y\na,new,6,y\n"
    (tmp_path / "episodes.csv").write_text(text)
    assert "-50.0%" in bimode("report", tmp_path / "episodes.csv", "--out", tmp_path).output
    assert (tmp_path / "episodes.csv").read_text() == text
    assert r"\<b\>\|old" in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize("name", ["episodes.csv", "figures/time.png", "summary.json", "report.html"])
def test_a_report_never_replaces_a_file_of_the_users(run, tmp_path, name):
    mine = tmp_path / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("{}")
    with pytest.raises(UsageError, match=f"{name} is not bimode's"):
        bimode("report", run / "episodes.csv", "--out", tmp_path)
    assert (mine.read_text(), list(tmp_path.rglob("*.*"))) == ("{}", [mine])


def test_a_report_replaces_an_earlier_one_but_not_its_input_or_another_runs(run, tmp_path):
    bimode("report", run, "--out", tmp_path / "out")
    bimode("report", run / "episodes.csv", "--out", tmp_path / "out")
    assert not (tmp_path / "out/figures/tokens.png").exists()
    (tmp_path / "episodes.csv").write_text("task,arm,rounds\na,repl,1\n")
    bimode("report", tmp_path / "episodes.csv", "--out", tmp_path)
    for source, out in ((run, tmp_path), (tmp_path / "episodes.csv", run)):
        with pytest.raises(UsageError, match="Choose another --out"):
            bimode("report", source, "--out", out)


def test_history_never_replaces_a_picture_of_the_users(run, tmp_path):
    (tmp_path / "history.png").write_text("mine")
    with pytest.raises(UsageError, match=r"history\.png is not bimode's"):
        bimode("history", run, "--out", tmp_path)


@pytest.mark.parametrize(
    ("records", "words"),
    [
        ([], "no episode was scored"),
        (rows(seeds=1, status="error", error_kind="provider"), "no scored pair"),
        (rows({"heredoc": 1}, seeds=1), "no second arm"),
        (rows()[:2], "only one pair"),
        (rows(seeds=1, source="scripted"), "No verdict: scripted"),
    ],
    ids=["empty", "all errors", "one arm", "one pair", "scripted"],
)
def test_a_thin_run_still_gets_a_report_that_says_so(tmp_path, capsys, records, words):
    publish(write_run(tmp_path, records))
    assert words in capsys.readouterr().out
    assert words in (tmp_path / "report.html").read_text()


def test_compare_exits_with_the_gates_outcome(run, tmp_path):
    again = write_run(tmp_path, rows(seeds=3, noise=0.25, rng=1))
    assert bimode("compare", run, run / "episodes.csv").exit_code == 0
    assert bimode("compare", run, run, "--base-arm", "heredoc", "--new-arm", "repl").exit_code == 1
    assert bimode("compare", run, again).exit_code == 3
    assert bimode("compare", run, again, "--allow-inconclusive").exit_code == 0
    assert bimode("compare", run, again, "--threshold", "10").exit_code == 2


def test_plan_gives_pairs_and_dollars(run):
    assert "about $" in bimode("plan", "--from", run, "--effect", "0.15").output


def test_compare_diagnoses_an_arm_that_was_not_played_and_does_not_excuse_it(run, tmp_path):
    broken = write_run(tmp_path, rows(seeds=3, success=0, rounds=0))
    result = bimode("compare", run, broken, "--allow-inconclusive")
    assert result.exit_code == 3
    assert "In NEW, repl was not played as meant" in result.output


@pytest.fixture
def theirs(run, tmp_path):
    header, body = (run / "episodes.csv").read_text().split("\n", 1)
    header = (
        header.replace(",arm,", ",Condition,").replace(",rounds,", ",Steps (n),").replace("replay_of", "arm")
    )
    (tmp_path / "theirs.csv").write_text(f"{header}\n{body}")
    return tmp_path / "theirs.csv"


def test_a_table_with_other_headings_reads_as_ours_does(run, theirs):
    columns = ["--column", "arm=condition", "--column", "rounds=Steps (n)"]
    printed = json.loads(bimode("report", theirs, "--json", *columns).output)
    assert printed["comparisons"] == json.loads((run / "summary.json").read_text())["comparisons"]
    for other in (theirs, run, run / "episodes.csv"):
        assert bimode("compare", other, theirs, *columns).exit_code == 0


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("arm", "arm=condition"),
        ("round=steps", "Did you mean rounds"),
        ("arm=conditoin", "no column conditoin.*Line 1 has: task, seed, repeat, Condition"),
        ("rounds=stepz", "no column stepz"),
    ],
)
def test_a_wrong_column_option_is_refused_with_what_is_there(theirs, column, cause):
    for command in (["report", theirs], ["compare", theirs, theirs]):
        with pytest.raises(UsageError, match=cause):
            bimode(*command, "--column", column, *["--column", "arm=condition"] * ("stepz" in column))


def test_published_runs_give_their_published_means(outside_data, tmp_path, monkeypatch):
    monkeypatch.setattr("bimode.harness.report.writing.draw_figures", lambda run, summary: {})
    table = outside_data / "axi-browser-runs.csv"
    with pytest.raises(UsageError, match="condition, task, run"):
        bimode("report", table)
    names = ["arm=condition", "repeat=run", "cost_usd=total_cost_usd", "model_calls=turn_count"]
    output = bimode("report", table, "--out", tmp_path, *(f"--column={name}" for name in names)).output
    [row] = [line.split() for line in output.splitlines() if line.split()[:1] == ["agent-browser"]]
    assert {"$0.1619", "6.29"} <= set(row)


@pytest.mark.parametrize("options", [["--json"], []])
def test_no_name_reaches_the_terminal_as_an_escape(tmp_path, options):
    (tmp_path / "in.csv").write_text("task,arm,rounds\na,repl,1\na,x\x1b[2J\x9b2J\u202e,2\n")
    output = bimode("compare", tmp_path / "in.csv", tmp_path / "in.csv", *options).output
    assert "2J" in output
    assert not set(output) & set("\x1b\x9b\u202e")
