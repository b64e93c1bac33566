"""`bimode history` orders runs, and says which got worse."""

import re
import shutil

from bimode.harness.gate import history
from bimode.harness.spreadsheet.dialect import Dialect
from bimode.harness.spreadsheet.table import write_csv
from tests.harness.analysis.synthetic import rows, run_of, write_run
from tests.harness.report.test_commands import bimode


def write_tables(folder, factors):
    for number, factor in enumerate(factors, 1):
        table = run_of(rows({"repl": factor}, seeds=5, noise=0.001)).table
        (folder / f"run-{number}.csv").write_text(write_csv(table))


def test_tables_are_in_natural_order_and_the_run_that_got_worse_is_named(tmp_path):
    write_tables(tmp_path, [1] * 9 + [1.5, 1.5])
    output = bimode("history", tmp_path).output
    assert output.startswith("run-10.csv got worse than run-9.csv, by the gate's rule.")
    assert output.count("got worse") == 1
    assert re.findall(r"^ run-(\d+)\.csv", output, re.M) == [str(number) for number in range(1, 12)]
    assert "run-10.csv got worse" in (tmp_path / "history.html").read_text()
    assert "<!-- run-11.csv -->" in (tmp_path / "history.svg").read_text()


def test_a_drift_that_no_step_shows_is_named_and_steady_runs_are_not(tmp_path):
    write_tables(tmp_path, [1, 1, 1])
    assert bimode("history", tmp_path).output.startswith("No run got worse")
    write_tables(tmp_path, [1, 1.08, 1.16, 1.24])
    assert "run-4.csv is worse than run-1.csv" in bimode("history", tmp_path).output


def test_runs_that_are_too_small_are_not_said_to_be_fine(tmp_path):
    for name in "ab":
        write_run(tmp_path / name, rows(seeds=1))
    assert "cannot tell whether these got worse: b." in bimode("history", tmp_path).output


def test_a_report_folder_and_a_runs_own_table_are_read_as_the_same_tasks(tmp_path):
    run = write_run(tmp_path / "run", rows(seeds=2), tasks={"shop": "a"})
    bimode("report", run, "--out", tmp_path / "published")
    shutil.copy(tmp_path / "published" / "episodes.csv", tmp_path / "copy.csv")
    shutil.copytree(tmp_path / "published", tmp_path / "copy-report")
    points, notes = history.read_points(tmp_path, Dialect())
    assert [point.name for point in points] == ["copy.csv", "published", "run"] and notes == []


def test_a_table_with_other_headings_is_read_with_the_option_that_its_error_names(tmp_path):
    write_tables(tmp_path, [1, 1])
    theirs = tmp_path / "run-2.csv"
    theirs.write_text(theirs.read_text().replace(",arm,", ",condition,"))
    assert "--column" in bimode("history", tmp_path).output
    assert "No run got worse" in bimode("history", tmp_path, "--column", "arm=condition").output


def test_history_orders_runs_by_date_and_names_what_it_leaves_out(tmp_path):
    write_run(tmp_path / "later", rows(seeds=1), created="2026-02-01T00:00:00Z", tasks={"shop": "b"})
    write_run(tmp_path / "sooner", rows(seeds=1), tasks={"shop": "a"})
    (tmp_path / "notes.csv").write_text("nothing")
    output = bimode("history", tmp_path).output
    assert output.index("sooner") < output.index("later")
    assert "notes.csv" in output
    assert "The tasks changed at later" in (tmp_path / "history.html").read_text()


def test_history_shows_dates_commits_and_intervals_and_breaks_its_line_where_the_tasks_changed(tmp_path):
    for day, version in enumerate("aabb", 1):
        about = {"created": f"2026-02-0{day}T00:00:00Z", "commit": str(day) * 40, "tasks": {"shop": version}}
        write_run(tmp_path / f"run{day}", rows({"repl": 1}, seeds=3, rng=day), **about)
    bimode("history", tmp_path)
    page = (tmp_path / "history.html").read_text()
    assert "2026-02-03 3333333<" in page and re.search(r"<small>[\d,]+ to [\d,]+</small>", page)
    tokens = history.plot(history.read_points(tmp_path, Dialect())[0]).axes[3]
    drawn = [list(line.get_xdata()) for line in tokens.lines if line.get_marker() == "o"]
    assert drawn == [[0, 1], [2, 3]]
