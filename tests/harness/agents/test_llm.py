"""The llm agent, through the real client libraries, against a scripted model."""

import pytest

from bimode.harness.agents import make_agent
from bimode.harness.errors import BimodeError, UsageError
from bimode.harness.experiment import Experiment
from bimode.harness.experiment.settings import Budget, Player, Price
from bimode.harness.models import provider
from bimode.modes.registry import MODES
from tests.harness.agents import model_server
from tests.harness.agents.model_server import Failure, ModelServer, in_turn, solving
from tests.harness.agents.playing import DUMMY_KEY, counts, llm, replay, run_episode, shell

PRICES = {"scripted": Price(input=1000, output=1000)}


@pytest.mark.parametrize(
    ("model", "path", "arm"),
    [
        ("openai:gpt-5.5", "/v1/chat/completions", "heredoc"),
        ("openai-responses:gpt-5.5", "/v1/responses", "repl"),
        ("anthropic:claude-sonnet-4-6", "/v1/messages", "heredoc"),
        ("anthropic:claude-sonnet-4-6", "/v1/messages", "repl"),
    ],
)
def test_each_api_finishes_a_core_task_with_the_counts_that_the_server_saw(browser, model, path, arm):
    with ModelServer(solving("mortgage", 1, MODES[arm])) as server:
        episode = run_episode(browser, llm(server, model), arm, "mortgage")
    assert (episode.status, episode.success, episode.flags) == ("done", 1, [])
    assert counts(episode, server) == server.counts()
    assert (episode.rounds, episode.control_calls) == (3, int(arm == "repl"))
    assert (episode.token_source, episode.cost_usd > 0) == ("provider", True)
    assert {seen.path for seen in server.seen} == {path}
    assert all(("cache_control" in seen.body) == ("anthropic" in model) for seen in server.seen)


def test_a_live_episode_replays(browser):
    with ModelServer(solving("mortgage", 1, MODES["repl"])) as server:
        live = run_episode(browser, llm(server), "repl", "mortgage")
    again = replay(browser, live)
    assert again.divergences == []
    assert (again.source, again.success, again.rounds, again.flags) == ("replayed", 1, live.rounds, [])


def test_malformed_calls_go_back_to_the_model_and_are_counted(browser):
    calls = [("shell", "{not json"), ("browse", {}), ("shell", {"cmd": "ls"}), *shell("echo fine")]
    with ModelServer(in_turn(calls, "42")) as server:
        episode = run_episode(browser, llm(server))
    assert [call.malformed for call in episode.calls] == [True, True, True, False]
    told = [message["content"] for message in server.seen[1].body["messages"] if message["role"] == "tool"]
    assert told == [call.output for call in episode.calls]
    assert (episode.success, episode.tool_calls, episode.model_calls) == (1, 4, 2)


def test_rate_limits_and_server_errors_are_retried_off_the_clock(browser, monkeypatch):
    monkeypatch.setattr(provider, "BACKOFF_S", (0, 0))
    failures = Failure(429, headers={"Retry-After": "1"}), Failure(500)
    with ModelServer(in_turn(*failures, shell("true"), "42")) as server:
        episode = run_episode(browser, llm(server))
    assert (episode.success, episode.model_calls, server.failures) == (1, 2, 2)
    # `at_s` is on the wall clock, and `think_s` on the episode's.
    assert episode.calls[0].at_s - episode.calls[0].think_s >= 1


def test_a_server_that_reports_no_usage_gets_estimates_and_no_token_budget(browser, monkeypatch):
    chat = model_server._chat
    monkeypatch.setattr(model_server, "_chat", lambda *parts: chat(*parts) | {"usage": None})
    with ModelServer(in_turn(shell("true"), "42")) as server:
        episode = run_episode(browser, llm(server), prices=PRICES)
        with pytest.raises(BimodeError, match="reports no usage"):
            run_episode(browser, llm(server), budget=Budget(tokens=100))
    assert (episode.model_calls, episode.token_source, episode.cost_usd) == (2, "estimated", None)


def test_a_provider_that_keeps_failing_is_an_unscored_error_without_the_key(browser, monkeypatch):
    monkeypatch.setattr(provider, "BACKOFF_S", (0, 0))
    with ModelServer(in_turn(Failure(503, f"down, dear {DUMMY_KEY}"))) as server:
        episode = run_episode(browser, llm(server))
    assert (episode.status, episode.error_kind, episode.success, server.failures) == (
        "error",
        "provider",
        None,
        3,
    )
    assert "down, dear <key:" in episode.reason


@pytest.mark.parametrize(
    "failure",
    [
        Failure(401, f"Incorrect key {DUMMY_KEY}"),
        Failure(404, "Incorrect model", "model_not_found"),
        Failure(400, "Incorrect parameter"),
    ],
)
def test_wrong_settings_stop_the_run_at_once_with_the_cause(browser, failure):
    with ModelServer(in_turn(failure)) as server, pytest.raises(BimodeError, match="Incorrect") as stopped:
        run_episode(browser, llm(server))
    assert server.failures == 1
    assert DUMMY_KEY not in str(stopped.value)


@pytest.mark.parametrize("code", ["context_length_exceeded", "exceed_context_size_error"])
def test_a_full_context_window_is_a_scored_failure(browser, code):
    full = Failure(400, "Too long.", code)
    with ModelServer(in_turn(shell("true"), full)) as server:
        episode = run_episode(browser, llm(server))
    assert (episode.status, episode.success) == ("limit", 0)


@pytest.mark.parametrize(
    ("name", "limit", "requests"), [("model_calls", 2, 2), ("tokens", 9, 1), ("cost_usd", 0.01, 1)]
)
def test_an_endless_agent_is_stopped_by_its_budget(browser, name, limit, requests):
    with ModelServer(in_turn(shell("true"))) as server:
        episode = run_episode(browser, llm(server), budget=Budget(**{name: limit}), prices=PRICES)
    assert (episode.status, episode.success, len(server.seen)) == ("limit", 0, requests)
    assert episode.reason.startswith(name)


def test_a_model_that_never_answers_runs_out_of_time(browser):
    with ModelServer(in_turn("42"), delay_s=600) as server:
        episode = run_episode(browser, llm(server), budget=Budget(time_s=0.5))
    assert (episode.status, episode.reason[:6]) == ("limit", "time_s")


@pytest.mark.parametrize(
    ("player", "problem"),
    [
        ({}, "needs a model"),
        ({"model": "gpt-5.5"}, "openai:NAME"),
        ({"model": "openai:m", "options": {"api_key_env": "NO_SUCH_VARIABLE"}}, "Set NO_SUCH_VARIABLE"),
        ({"model": "openai:m", "options": {"temperature": 1}}, "Choose from api_key_env"),
        ({"model": "openai:unheard-of"}, "no price is known"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_anything_is_spent(player, problem):
    with pytest.raises(UsageError, match=problem):
        make_agent(Player(agent="llm", **player), Experiment(budget=Budget(cost_usd=1)))
