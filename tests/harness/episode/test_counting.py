"""Metrics follow from the transcript."""

import pytest

from bimode.harness.episode.counting import count
from bimode.harness.record import Call, CheckResult, Episode, Round, Usage


def episode(**fields):
    return Episode(task="t", arm="repl", agent="a", source="live", **fields)


def test_the_estimate_counts_the_context_sent_again_after_each_call():
    calls = [Call(tool="sh", output="o" * 40), Call(tool="sh", output="é" * 10)]  # "sh{}" is one token.
    record = episode(brief="b" * 400, calls=calls, answer="a" * 8)
    count(record)
    assert record.input_tokens == 100 + (100 + 1 + 10) + (100 + 1 + 10 + 1 + 5)
    assert record.output_tokens == 1 + 1 + 2
    assert record.tokens == sum(record.token_split.model_dump().values())
    assert (record.token_source, record.cost_usd, record.cached_tokens) == ("estimated", None, None)


def test_the_estimate_includes_a_programs_own_prompt_if_its_request_was_measured():
    title, first, last = (Usage(size_bytes=size) for size in (200, 4000, 4100))
    call = Call(tool="sh", output="o" * 40, request=1)
    record = episode(brief="b" * 400, calls=[call], requests=[title, first, last])
    count(record)
    assert (record.token_source, record.input_tokens) == ("estimated", 1000 + (1000 + 1 + 10))


def test_waiting_is_the_time_that_a_timer_runs_on_after_the_code():
    calls = [
        Call(tool="terminal", timer=True, control=True, at_s=0, duration_s=2),
        Call(tool="terminal", timer=True, at_s=5, duration_s=1),
        Call(tool="terminal", timer=True, control=True, at_s=7, duration_s=5),
        Call(tool="shell", at_s=20, duration_s=9),
    ]
    record = episode(calls=calls, journal=[Round(code="", at_s=5.1, exec_s=2.9)], time_s=30)
    count(record)
    assert (record.rounds, record.tool_calls, record.control_calls, record.journal[0].call) == (1, 4, 2, 1)
    assert record.wait_s == pytest.approx(2 + 0 + 4 + 0)
    assert (record.exec_s, record.overhead_s, record.tool_s) == pytest.approx((0.9 + 1, 0.1 + 9, 17))


@pytest.mark.parametrize(
    ("status", "success", "score"), [("done", 1, 1), ("limit", 0, 1), ("error", None, None)]
)
def test_a_limit_is_a_failure_and_an_error_is_not_scored(status, success, score):
    record = episode(status=status, checks=[CheckResult(name="c", passed=True)])
    count(record)
    assert (record.success, record.score) == (success, score)
