"""Suites are found by name, entry point or path, and files are read as people save them."""

from types import SimpleNamespace

import pytest

from bimode.base.errors import UsageError
from bimode.base.text import read_text
from bimode.tasks import SuiteError
from bimode.tasks.suites import load_suite, sample, select, suite_names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_text_reads_the_same_in_any_unicode_encoding(tmp_path, encoding):
    path = tmp_path / "file"
    path.write_bytes("a = 'é'\r\nb\rc\n".encode(encoding))
    assert read_text(path) == "a = 'é'\nb\nc\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"a\ncaf\xe9\n", ":2: byte 0xe9"), (b"x" * 101, "larger than"), (b"PK\x03\x04\0\0", "not a text file")],
)
def test_unreadable_text_is_refused_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "file"
    path.write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        read_text(path, max_bytes=100)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(SuiteError, match="Did you mean stateful"):
        load_suite("statefull")
    with pytest.raises(SuiteError, match="Did you mean ledger"):
        select(load_suite("stateful"), ["leger"])


def test_selecting_keeps_the_order_asked_for_and_drops_repeats():
    chosen = select(load_suite("stateful"), ["incident", " ledger", "incident"])
    assert [task.name for task in chosen] == ["incident", "ledger"]


def test_the_live_suite_mirrors_core_and_is_marked():
    live = load_suite("live")
    assert [task.name for task in live] == ["timeline", "job-application", "mortgage", "flight"]
    assert all(task.needs_network and "not tried" in task.description for task in live)


def test_an_installed_package_adds_suites(tmp_path, monkeypatch):
    (tmp_path / "team_suite.py").write_text("from bimode.tasks.stateful import TASKS\nWRONG = [1]\n")
    info = tmp_path / "team-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: team\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[bimode.suites]\nteam = team_suite:TASKS\nwrong = team_suite:WRONG\ngone = team_suite:GONE\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert "team" in suite_names()
    assert [task.name for task in load_suite("team")] == ["ledger", "incident"]
    with pytest.raises(SuiteError, match="it lacks name"):
        load_suite("wrong")
    with pytest.raises(SuiteError, match="failed to load: AttributeError"):
        load_suite("gone")


def test_a_sample_depends_on_its_seed_alone_and_a_larger_one_holds_it():
    tasks = [SimpleNamespace(name=f"task-{number}") for number in range(100)]
    five = sample(tasks, 5)
    assert len(five) == 5 and sample(tasks[::-1], 5) == five[::-1]
    assert five not in (tasks[:5], sample(tasks, 5, seed=1))
    assert all(task in sample(tasks, 20) for task in five)
    assert sample(tasks, 500) == sample(tasks, None) == tasks
