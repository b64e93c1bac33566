"""What a released bimode stored opens, whole, in this one. A fixture is never edited or made again."""

import json
from pathlib import Path

import pandas as pd
import pytest

from bimode.harness import load
from bimode.harness.errors import UsageError
from bimode.harness.record import FORMAT
from bimode.harness.report import write_report
from bimode.harness.store import RunFolder

FIXTURES = Path(__file__).parent.parent / "fixtures"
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
        assert holds(
            episode.model_dump(mode="json"), json.loads(folder.episode_path(episode.key).read_text())
        )


@each_format
def test_the_table_and_the_changes_are_as_they_were(run, tmp_path):
    stored = pd.read_csv(run / "episodes.csv")
    for source in (run, run / "episodes.csv"):
        for metric in ("success", "rounds", "tool_calls", "tokens", "time_s"):
            assert list(load(source)[metric]) == pytest.approx(list(stored[metric]))
    now = {each.metric: each.change for each in write_report(run, tmp_path).comparisons}
    for before in json.loads((run / "summary.json").read_text())["comparisons"]:
        assert now[before["metric"]] == pytest.approx(before["change"])


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(UsageError, match="Upgrade"):
        load(tmp_path)
