"""A CSV gives the same table however a spreadsheet saved it, or a message that names the cause."""

import csv
import io
import json

import pandas as pd
import pytest

from bimode.base.errors import UsageError
from bimode.harness.analysis.loading import load_run
from bimode.harness.spreadsheet import table as sheet
from bimode.harness.spreadsheet.dialect import Dialect
from tests.harness.analysis.synthetic import rows, run_of

CLEAN = "task,arm,seed,success,tokens,time_s\ncafé,repl,1,1,12345,1.5\ncafé,heredoc,1,0,900,12.25\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(data, **flags):
        (tmp_path / "in.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        return load_run(tmp_path / "in.csv", dialect=Dialect.from_flags(**flags)).table

    return read


@pytest.mark.parametrize(
    "saved",
    [
        EUROPEAN,
        "sep=;\n" + EUROPEAN.replace("12345", "12.345"),
        CLEAN.replace("12345", '"12,345"'),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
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
        ("task,arm,status,rounds\na,repl,crashed,1\n", "--value status:OURS=THEIRS"),
        ('{"arm": "repl", "rounds": 1}\n{"arm": \n', "line 2: not JSON"),
        ('{"arm": "repl", "rounds": 1}\n7\n', "line 2: not a JSON object"),
        ('{"variant": "repl", "rounds": 1}\n', "no column arm. Line 1 has: variant, rounds"),
        pytest.param('{"a": ' * 400 + "1" + "}" * 400, "nested more than 100", id="deep"),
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


def test_a_terminals_escape_codes_are_written_as_text():
    text = sheet.write_csv(run_of(rows(seeds=1, model="a\x1b[2J")).table)
    assert "a\\x1b[2J" in text and "\x1b" not in text


@pytest.mark.parametrize(("encoding", "task"), [("cp1251", "корзина"), ("cp1252", "café")])
def test_another_encoding_is_refused_until_it_is_named(read, encoding, task):
    saved = CLEAN.replace("café", task).encode(encoding)
    with pytest.raises(UsageError, match=r"not UTF-8 text.*--encoding"):
        read(saved)
    assert set(read(saved, encoding=encoding)["task"]) == {task}
    with pytest.raises(UsageError, match="no such encoding"):
        read(saved, encoding="ansi-ish")


def test_input_that_excludes_the_cache_is_refused_until_that_is_said(read):
    saved = "task,arm,input_tokens,cached_tokens,written,output_tokens,tokens\na,repl,22,118000,900,50,72\n"
    with pytest.raises(UsageError, match=r"line 2: input_tokens is 22, less than .*--input-excludes-cache"):
        read(saved)
    table = read(saved, input_excludes_cache=True, columns=["cache_write_tokens=written"])
    assert table.loc[0, ["input_tokens", "tokens"]].tolist() == [118_922, 118_972]


@pytest.mark.parametrize("as_list", [False, True])
def test_json_reads_as_the_same_csv_does(read, as_list):
    records = [
        {"task": "café", "arm": "repl", "seed": 1, "success": True, "use": {"all": 12345}, "time_s": 1.5},
        {"task": "café", "arm": "heredoc", "seed": 1, "success": False, "use": {"all": 900}, "time_s": 12.25},
    ]
    records[0] |= {"rounds": None, "flags": []}
    saved = json.dumps(records, indent=1) if as_list else "\r\n\r\n".join(map(json.dumps, records))
    pd.testing.assert_frame_equal(read(saved, columns=["tokens=use.all"]), read(CLEAN))


def test_common_statuses_are_read_and_other_words_can_be_mapped(read):
    saved = "task,arm,status,success,rounds\na,repl,ok,good,1\nb,repl,Timeout,,2\nc,repl,CRASHED,,3\n"
    table = read(saved, values=["status:error=crashed", "success:1=good"])
    assert table["status"].tolist() == ["done", "limit", "error"]
    assert table["success"].tolist()[:2] == [1, 0]


def test_a_table_with_no_task_column_is_one_task(read):
    table = read("My runs, May\narm,rounds\nrepl,3\nheredoc,2\n")
    assert (table["task"].nunique(), sorted(table["rounds"])) == (1, [2, 3])


@pytest.mark.parametrize(
    ("heading", "flags"),
    [
        ("time_ms", {}),
        ("Time (ms)", {}),
        ("durationMs", {"columns": ["time_s=durationMs"]}),
        ("duration", {"columns": ["time_s=duration"], "units": ["time_s=ms"]}),
    ],
)
def test_a_time_in_milliseconds_becomes_seconds(read, heading, flags):
    assert read(f"task,arm,{heading}\na,repl,43911\n", **flags).loc[0, "time_s"] == pytest.approx(43.911)


@pytest.mark.parametrize(
    "flags", [{"units": ["rounds=ms"]}, {"units": ["time_s=days"]}, {"values": ["ok=done"]}]
)
def test_a_wrong_unit_or_value_option_is_refused(read, flags):
    with pytest.raises(UsageError, match=r"--(unit|value) "):
        read(CLEAN, **flags)


@pytest.mark.parametrize(
    ("text", "message"), [('// runs\n{"arm": "a", "rounds": 1}', "line 1: not JSON"), ("[]", "no episodes")]
)
def test_a_file_that_is_named_as_json_is_never_read_as_csv(tmp_path, text, message):
    (tmp_path / "runs.jsonl").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_run(tmp_path / "runs.jsonl")
