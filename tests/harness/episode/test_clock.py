"""Every second of an episode is in exactly one part, and our own work is in none."""

import time
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bimode.harness.experiment.settings import Budget
from bimode.harness.record import Call, Round, from_events
from bimode.harness.storage.redaction import Redactor
from bimode.harness.timing import split_tool_time
from bimode.modes.tools import timed
from tests.harness.agents.model_server import ModelServer, in_turn
from tests.harness.agents.playing import Errand, acted, llm, replay, run_episode, shell

SECONDS = 40
spans = st.tuples(st.integers(0, SECONDS // 2), st.integers(0, SECONDS // 2))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(spans, st.booleans()), max_size=5), st.lists(spans, max_size=5))
def test_the_parts_are_what_a_count_of_single_seconds_gives(made, ran):
    calls = [Call(tool="t", at_s=at, duration_s=length, timer=timer) for (at, length), timer in made]
    parts = split_tool_time(calls, [Round(code="", at_s=at, exec_s=length) for at, length in ran])

    def seconds(spans):
        return {second for at, length in spans for second in range(at, at + length)}

    in_calls, in_timers = seconds(span for span, _ in made), seconds(span for span, timer in made if timer)
    assert (parts["tool_s"], parts["exec_s"]) == (len(in_calls), len(in_calls & seconds(ran)))
    assert parts["exec_s"] + parts["overhead_s"] + parts["wait_s"] == parts["tool_s"]
    assert 0 <= parts["wait_s"] <= len(in_timers - seconds(ran))
    assert ran or parts["wait_s"] == len(in_timers)


@pytest.fixture
def short_timers(monkeypatch):
    monkeypatch.setattr(timed, "START_S", 1)
    monkeypatch.setattr(timed, "POLL_S", 0.3)


def send(episode, *steps):
    for tool, arguments in episode.mode.script(steps):
        output = episode.call(tool, arguments).output
        while timed.needs_poll(episode.tools[tool], output):
            output = episode.call(tool, {"action": "poll"}).output


class Stopwatch:
    """It adds up the time inside its blocks, on another clock than the episode's."""

    seconds = 0

    @contextmanager
    def running(self):
        began = time.monotonic()
        try:
            yield
        finally:
            self.seconds += time.monotonic() - began

    def around(self, function):
        return self.running()(function)


CODE_S, THINK_S, RESOLUTION_S = 0.2, 0.1, 0.002
JAVASCRIPT_SLEEP = f"new Promise((done) => setTimeout(done, {1000 * CODE_S + 5}))"
STEPS = {
    "python": [f"import time; time.sleep({CODE_S})", "1/0"],
    "javascript": [f"await {JAVASCRIPT_SLEEP}", "null.x"],
    "commands": ["bimode-browser url"],
}


@pytest.mark.parametrize("arm", ["heredoc", "repl", "repl-timer", "repl-tmux", "code-tool-js", "commands"])
@pytest.mark.slow
def test_each_part_agrees_with_an_independent_clock_in_every_front_end(short_timers, arm):
    """The stopwatches stand just inside and just outside what the episode times, so load cannot fail this."""
    whole, around_calls, in_tools, thinking = (Stopwatch() for _ in range(4))

    def act(episode):
        episode.call = around_calls.around(episode.call)
        for tool in episode.tools.values():
            tool.call = in_tools.around(tool.call)
        with whole.running(), episode.clock:
            send(episode, *STEPS[episode.mode.solution_kind])
            episode.call("shell", "{malformed")
            thinking.around(time.sleep)(THINK_S)

    episode = acted(act, arm)
    tools_s = episode.exec_s + episode.overhead_s + episode.wait_s
    assert in_tools.seconds - RESOLUTION_S <= tools_s <= around_calls.seconds + RESOLUTION_S
    outside_tools_s = whole.seconds - in_tools.seconds
    assert thinking.seconds - RESOLUTION_S <= episode.model_s <= outside_tools_s + RESOLUTION_S
    assert (
        in_tools.seconds + thinking.seconds - RESOLUTION_S <= episode.time_s <= whole.seconds + RESOLUTION_S
    )
    assert episode.exec_s > (0 if arm == "commands" else CODE_S) and episode.overhead_s > 0
    assert (episode.wait_s > 0) == (arm == "repl-timer")


@pytest.mark.parametrize("arm", ["heredoc", "repl-timer"])
@pytest.mark.slow
def test_a_replay_has_its_recordings_thinking_time_and_its_own_tool_time(short_timers, arm):
    def act(episode):
        time.sleep(THINK_S)
        send(episode, *STEPS["python"])

    live = acted(act, arm)
    again = replay(live, Errand())
    assert again.model_s == live.model_s >= THINK_S
    assert again.exec_s >= CODE_S and again.overhead_s > 0 and again.tool_s != live.tool_s
    assert again.time_s == pytest.approx(live.model_s + sum(call.duration_s for call in again.calls))
    assert (again.wait_s > 0) == (arm == "repl-timer")


@pytest.mark.slow
def test_the_clock_does_not_stop_while_code_runs_on_behind_a_timer(short_timers):
    waits = []
    task = Errand(parts={"wait_idle": lambda: waits.append(time.sleep(0.4))})
    episode = acted(lambda e: send(e, "import asyncio; await asyncio.sleep(2)"), "repl-timer", task)
    assert episode.time_s >= timed.START_S + 2
    assert 2 <= len(waits) < episode.tool_calls


@pytest.mark.slow
def test_saving_and_the_client_librarys_work_are_not_the_models_time(monkeypatch):
    """Each takes an hour here, on a clock that we move by hand."""
    from pydantic_ai.models.openai import OpenAIChatModel

    hours, now, map_messages = [], time.time, OpenAIChatModel._map_messages
    monkeypatch.setattr(time, "time", lambda: now() + 3600 * len(hours))
    monkeypatch.setattr(
        OpenAIChatModel,
        "_map_messages",
        lambda *given, **more: hours.append(1) or map_messages(*given, **more),
    )
    with ModelServer(in_turn(shell("true"), "42"), delay_s=0.1) as server:
        episode = run_episode(llm(server), save=hours.append, budget=Budget(time_s=2 * 3600))
    assert (episode.success, len(hours)) == (1, 2 + 3), episode.reason
    assert 0.2 <= episode.model_s < episode.time_s < 3600


@pytest.mark.slow
def test_each_step_is_redacted_once_and_saved_once_and_the_steps_give_the_transcript(monkeypatch):
    hidden, hide, saved = [], Redactor.redact, []
    monkeypatch.setattr(Redactor, "redact", lambda self, data: hidden.append(data) or hide(self, data))
    with ModelServer(in_turn(*(shell(f"echo step$(({n} * 11))") for n in (1, 2, 3)), "42")) as server:
        episode = run_episode(llm(server), save=saved.append)
    assert hidden.count("step11\n") == str(saved).count("step11") == 1
    partial = from_events(event for step in saved for event in step)
    assert (partial.brief, partial.calls, partial.requests) == (
        episode.brief,
        episode.calls,
        episode.requests,
    )


@pytest.mark.slow
def test_checks_that_never_end_are_stopped_and_the_episode_is_an_error():
    endless = Errand(parts={"check": lambda outcome: time.sleep(600), "check_timeout": 0.1})
    episode = acted(lambda episode: "42", task=endless)
    assert (episode.error_kind, episode.answer) == ("task-setup", "42")
    assert "checks ran for over 0.1 s" in episode.reason
