"""A gap is split into control calls, timers and the rest."""

from functools import partial

import pytest

from bimode.harness.analysis.loading import load_run
from bimode.harness.record import Call, Round, Usage
from bimode.harness.report.causes import terminal_share_table
from bimode.harness.report.summary import summarise
from bimode.harness.report.text import render_markdown
from tests.harness.analysis.conversations import counted, write_arms


def timed(steps, **fields):
    """Each step is a call's seconds, the seconds of the code that it sent, if any, and its flags."""
    calls, journal, now = [], [], 0
    for seconds, code_s, flags in steps:
        calls.append(Call(tool="shell", arguments={"command": "go"}, at_s=now, duration_s=seconds, **flags))
        if code_s:
            journal.append(Round(code=f"step({now})", at_s=now, exec_s=code_s))
        now += seconds + 1
    return counted(calls=calls, journal=journal, time_s=now, **fields)


HEREDOC = (2, 2, {})
START = (0.5, None, {"control": True})
WRITE = (10, 2, {"timer": True})
POLL = (5, None, {"control": True, "timer": True})


def summary_of(path, base, new):
    folder = write_arms(path, 2, base=partial(timed, base), new=partial(timed, new))
    return summarise(load_run(folder, explain=True))


def parts(summary):
    return {s.metric: (s.control_calls, s.timers, s.rest) for s in summary.terminal_shares}


def test_each_call_and_second_goes_to_its_part(tmp_path):
    found = parts(summary_of(tmp_path, [HEREDOC], [START, WRITE, POLL, WRITE]))
    assert found["tool_calls"] == (2, 0, 1)
    assert found["tool_s"] == (0.5, 8 + 5 + 8, 2)


def test_code_that_runs_during_a_poll_is_not_charged_to_the_terminal(tmp_path):
    slow_code = (1, 5, {"timer": True})  # It runs for the first 3 s of the poll.
    assert parts(summary_of(tmp_path, [(1, 1, {})], [slow_code, POLL]))["tool_s"] == (0, 2, 3)


def test_the_parts_add_up_to_the_gap_that_the_comparison_reports(tmp_path):
    summary = summary_of(tmp_path, [START, WRITE, POLL], [HEREDOC, HEREDOC])
    base, new = summary.arms
    assert len(summary.terminal_shares) == 3
    for share in summary.terminal_shares:
        assert share.control_calls < 0
        assert share.gap == pytest.approx(new.means[share.metric] - base.means[share.metric], abs=0.01)


def test_a_control_call_is_charged_its_share_of_the_request_that_asked_for_it(tmp_path):
    def played(steps, asked_by, sizes, **fields):
        flagged = [(*step[:2], step[2] | {"request": at}) for step, at in zip(steps, asked_by, strict=True)]
        return timed(flagged, requests=[Usage(size_bytes=size) for size in sizes], **fields)

    base = partial(played, [HEREDOC], [0], [100, 110])
    new = partial(played, [START, WRITE, POLL], [0, 1, 1], [100, 120, 150])
    summary = summarise(load_run(write_arms(tmp_path, 2, base=base, new=new), explain=True))
    assert parts(summary)["request_bytes"] == (100 + 120 / 2, 0, 0)


def test_arms_with_no_control_call_or_timer_get_no_table(tmp_path):
    summary = summary_of(tmp_path, [HEREDOC], [HEREDOC, HEREDOC])
    assert summary.terminal_shares == [] and "terminal's share" not in render_markdown(summary)


def test_parts_get_percentages_unless_some_cancel_others(tmp_path):
    summary = summary_of(tmp_path, [HEREDOC] * 3, [START, START, WRITE])
    control_calls, _, rest, whole = terminal_share_table(summary.terminal_shares).rows
    assert (control_calls[1], rest[1], whole[1]) == ("+2.0", "-2.0", "0.0")

    summary = summary_of(tmp_path / "again", [HEREDOC], [START, WRITE, POLL, WRITE])
    assert "+2.0 (67%)" in render_markdown(summary)
