"""The cost of a round without a model."""

import json
from collections import Counter

import pytest

from bimode.base.errors import UsageError
from bimode.harness.cli import round_cost
from bimode.harness.cli.round_cost import ARMS, START, Timing, measure, to_json, to_text
from bimode.modes.tools import timed


@pytest.mark.slow
def test_every_way_gets_the_same_programs_interleaved(monkeypatch):
    monkeypatch.setattr(round_cost, "PAUSE_S", 0)
    monkeypatch.setattr(timed, "START_S", 1)
    monkeypatch.setattr(timed, "POLL_S", 1)
    sent = [timing for timing in measure(ARMS, 1) if timing.program != START]
    assert Counter(timing.arm for timing in sent) == dict.fromkeys(ARMS, 4)
    assert len({timing.arm for timing in sent[:4]}) > 1
    assert all(timing.call_s > timing.exec_s > 0 for timing in sent)
    assert min(timing.call_s for timing in sent if timing.arm == "repl-timer") >= timed.WRITE_S


def test_the_table_gives_medians_and_says_that_it_is_scripted():
    timings = [Timing("repl", START, 1, 2.0, 0, 9)]
    timings += [Timing("repl", "title", 1, seconds, 0.01, 4) for seconds in (0.02, 0.03, 0.5)]
    lines = to_text(timings).splitlines()
    cells = [cell.strip() for cell in lines[2].strip("|").split("|")]
    assert cells == ["repl", "30", "20 (10 to 490)", "1.00", "4", "2,000"]
    assert lines[4].startswith("3 rounds an arm") and lines[5].startswith("Scripted")
    assert json.loads(to_json(timings))["source"] == "scripted"


def test_an_arm_with_no_plumbing_of_its_own_is_refused():
    with pytest.raises(UsageError, match="Choose from heredoc"):
        measure(["repl-batched"], 1)
