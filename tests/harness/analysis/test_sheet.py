"""A CSV gives the same table however a spreadsheet saved it, or a message that names the cause."""

import csv
import io

import pandas as pd
import pytest

from bimode.harness import load
from bimode.harness.analysis import sheet
from bimode.harness.errors import UsageError
from tests.harness.analysis.synthetic import rows, run_of

CLEAN = "task,arm,seed,success,tokens,time_s\ncafé,repl,1,1,12345,1.5\ncafé,heredoc,1,0,900,12.25\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "in.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        return load(tmp_path / "in.csv")

    return read


@pytest.mark.parametrize(
    "saved",
    [
        EUROPEAN,
        "sep=;\n" + EUROPEAN.replace("12345", "12.345"),
        CLEAN.replace("12345", '"12,345"'),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("task,arm", "Task, ARM").replace("time_s", "Time (s)").replace("repl", "REPL"),
        CLEAN.replace("1,1,", "1,TRUE,").replace("1,0,", "1.0,False,"),
        CLEAN.replace("café,repl", "Café.,ｒｅｐｌ").replace("1.5", "１．５"),
        "My results,,\n\n" + CLEAN.replace("\n", "\n,,,,,\n"),
    ],
)
def test_a_spreadsheets_habits_change_nothing(read, saved):
    pd.testing.assert_frame_equal(read(saved), read(CLEAN))


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "no header"),
        ("task,arm,rounds\n", "no episodes"),
        ("task,arm,notes\na,repl,x\n", "any metric"),
        ("task,arm,rounds\na,repl,many\n", "line 2: rounds 'many' is not a number"),
        ("task,arm,rounds\na,repl,-1\n", "out of range"),
        ("task,arm,time_s\na,repl,1,5\n", "line 2: 4 cells"),
        ("task;arm;time_s\na;repl;1.234\n", "ambiguous"),
        ("task,arm,rounds\na,repl,1\nTotal,,1\n", "line 3: arm"),
        ("task,arm,repeat,rounds\na,repl,1,2\na,repl,1,2\n", "lines 2 and 3"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_bad_file_names_its_fault(read, saved, cause):
    with pytest.raises(UsageError, match=cause):
        read(saved)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_BYTES", 10)
    with pytest.raises(UsageError, match="larger than"):
        read(CLEAN)


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "-2", "+2", "'=1", "a;=1"])
def test_text_never_becomes_a_formula_and_reads_back(read, name):
    table = run_of(rows(seeds=1, model=name)).table
    text = sheet.write_csv(table)
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    pd.testing.assert_frame_equal(read(text), table)
