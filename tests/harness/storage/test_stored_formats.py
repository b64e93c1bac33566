"""What a released bimode stored opens, whole, in this one. A fixture is never edited or made again."""

import json
from pathlib import Path

import pandas as pd
import pytest

from bimode.base.errors import UsageError
from bimode.harness import load
from bimode.harness.record import FORMAT, Call, Episode, Key
from bimode.harness.report.writing import write_report
from bimode.harness.storage.folder import RunFolder
from bimode.harness.storage.upgrade import upgraded
from tests.harness.agents.playing import replay

FIXTURES = Path(__file__).parents[2] / "fixtures"
each_format = pytest.mark.parametrize("run", [FIXTURES / f"format-{n}" for n in range(1, FORMAT + 1)])


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@each_format
def test_every_stored_field_is_read(run):
    folder = RunFolder(run)
    assert holds(folder.manifest().model_dump(mode="json"), json.loads((run / "manifest.json").read_text()))
    episodes = list(folder.episodes(pytest.fail))
    assert sorted(each.key for each in episodes) == sorted(folder.manifest().plan)
    for episode in episodes:
        stored = json.loads(folder.episode_path(episode.key).read_text())
        assert holds(folder.episode(episode.key).model_dump(mode="json"), stored)
        # The split of tool time is worked out again, by today's rule.
        assert episode.exec_s == pytest.approx(stored.pop("exec_s")) and episode.wait_s <= stored.pop(
            "wait_s"
        )
        assert holds(episode.model_dump(mode="json"), stored)


@each_format
def test_the_table_and_the_changes_are_as_they_were(run, tmp_path):
    stored = pd.read_csv(run / "episodes.csv")
    for source in (run, run / "episodes.csv"):
        for metric in ("success", "rounds", "tool_calls", "tokens", "time_s"):
            assert list(load(source)[metric]) == pytest.approx(list(stored[metric]))
    now = {each.metric: each.change for each in write_report(run, tmp_path).comparisons}
    for before in json.loads((run / "summary.json").read_text())["comparisons"]:
        assert before["metric"] == "wait_s" or now[before["metric"]] == pytest.approx(before["change"])


@each_format
@pytest.mark.slow
def test_it_replays(run):
    recording = RunFolder(run).episode(Key("mortgage", 2, 1, "repl"))
    assert replay(recording).success == recording.success == 1


def test_the_first_releases_times_get_one_rule_for_both_modes_and_add_up():
    table = load(FIXTURES / "format-1")
    parts = table[["model_s", "exec_s", "overhead_s", "wait_s"]]
    assert list(parts.sum(axis=1, skipna=False)) == pytest.approx(list(table.time_s))
    assert (table.overhead_s > 0).all() and (table.wait_s == 0).all()


@pytest.mark.parametrize(("arm", "wait_s"), [("repl-timer", 10), ("heir", 10), ("prompt", 0), ("repl", 0)])
def test_only_an_old_timers_start_is_still_waiting(arm, wait_s):
    own = {"heir": {"parent": "repl-timer"}, "prompt": {"parent": "heir", "waiting": "prompt"}}
    start = Call(tool="terminal", control=True, at_s=1, duration_s=10)
    old = Episode(task="t", arm=arm, agent="llm", source="live", rounds=0, time_s=12, calls=[start])
    new = upgraded(old, {"own_arms": own})
    assert (new.wait_s, new.overhead_s) == (wait_s, 10 - wait_s)


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(UsageError, match="Upgrade"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"time_s": float("inf")}, "time_s: Input should be a finite number"),
        ({"calls": [{"tool": "shell", "duration_s": float("nan")}]}, "calls[1].duration_s"),
        ({"tokens": 10**400}, "tokens: must be from 0 to"),
        ({"rounds": -1}, "rounds: must be from 0 to"),
        ({"success": 2}, "success: must be from 0 to 1"),
        ({"seed": 2**70}, "seed"),
        ({"answer": "\ud83d"}, "'utf-8' codec can't encode"),
    ],
)
def test_an_impossible_value_is_named_with_its_file_and_place(tmp_path, fields, cause):
    (tmp_path / "episodes").mkdir()
    episode = {"task": "t", "arm": "repl", "agent": "llm", "source": "live"} | fields
    (tmp_path / "episodes" / "odd.json").write_text(json.dumps(episode))
    damaged = []
    assert not list(RunFolder(tmp_path).episodes(damaged.append))
    assert f"odd.json is damaged: {cause}" in damaged[0]
