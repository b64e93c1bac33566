"""The llm agent, through the real client libraries, against a scripted model."""

import json
from types import SimpleNamespace

import pytest

from bimode.base.errors import BimodeError, UsageError
from bimode.harness.agents import make_agent
from bimode.harness.experiment import Experiment
from bimode.harness.experiment.agents import Player
from bimode.harness.experiment.settings import Budget, Price
from bimode.harness.providers import upstream
from bimode.harness.providers.services import SERVICES, find_route
from bimode.modes.registry import MODES
from tests.harness.agents.model_server import Failure, ModelServer, Reply, in_turn, solving
from tests.harness.agents.playing import DUMMY_KEY, Errand, counts, llm, replay, run_episode, shell

pytestmark = pytest.mark.usefixtures("browser_on_demand")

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
@pytest.mark.slow
def test_each_api_finishes_a_core_task_with_the_counts_that_the_server_saw(model, path, arm):
    with ModelServer(solving("mortgage", 1, MODES[arm])) as server:
        episode = run_episode(llm(server, model), arm, "mortgage")
    assert (episode.status, episode.success, episode.flags) == ("done", 1, [])
    assert counts(episode, server) == server.counts()
    assert (episode.rounds, episode.control_calls) == (3, int(arm == "repl"))
    assert (episode.token_source, episode.cost_usd > 0) == ("provider", True)
    assert {seen.path for seen in server.seen} == {path}
    assert all(("cache_control" in seen.body) == ("anthropic" in model) for seen in server.seen)


@pytest.mark.slow
def test_a_live_episode_replays():
    with ModelServer(solving("mortgage", 1, MODES["repl"])) as server:
        live = run_episode(llm(server), "repl", "mortgage")
    again = replay(live)
    assert again.divergences == []
    assert (again.source, again.success, again.rounds, again.flags) == ("replayed", 1, live.rounds, [])


@pytest.mark.slow
def test_malformed_calls_go_back_to_the_model_and_are_counted():
    calls = [("shell", "{not json"), ("browse", {}), ("shell", {"cmd": "ls"}), *shell("echo fine")]
    with ModelServer(in_turn(calls, "42")) as server:
        episode = run_episode(llm(server))
    assert [call.malformed for call in episode.calls] == [True, True, True, False]
    told = [message["content"] for message in server.seen[1].body["messages"] if message["role"] == "tool"]
    assert told == [call.output for call in episode.calls]
    assert (episode.success, episode.tool_calls, episode.model_calls) == (1, 4, 2)


@pytest.mark.slow
def test_rate_limits_and_server_errors_are_retried_off_the_clock(monkeypatch):
    monkeypatch.setattr(upstream, "BACKOFF_S", (0, 0))
    failures = Failure(429, headers={"Retry-After": "1"}), Failure(500)
    with ModelServer(in_turn(*failures, shell("true"), "42")) as server:
        episode = run_episode(llm(server))
    assert (episode.success, episode.model_calls, server.failures) == (1, 2, 2)
    # `at_s` is on the wall clock, and `think_s` on the episode's.
    assert episode.calls[0].at_s - episode.calls[0].think_s >= 1


@pytest.mark.slow
def test_a_server_that_reports_no_usage_gets_estimates_and_no_token_budget():
    with ModelServer(in_turn(shell("true"), "42")) as server:
        server.overrides = {"usage": None}
        episode = run_episode(llm(server), prices=PRICES)
        with pytest.raises(BimodeError, match="reports no usage"):
            run_episode(llm(server), budget=Budget(tokens=100))
    assert (episode.model_calls, episode.token_source, episode.cost_usd) == (2, "estimated", None)


@pytest.mark.slow
def test_a_provider_that_keeps_failing_is_an_unscored_error_without_the_key(monkeypatch):
    monkeypatch.setattr(upstream, "BACKOFF_S", (0, 0))
    with ModelServer(in_turn(Failure(503, f"down, dear {DUMMY_KEY}"))) as server:
        episode = run_episode(llm(server))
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
@pytest.mark.slow
def test_wrong_settings_stop_the_run_at_once_with_the_cause(failure):
    with ModelServer(in_turn(failure)) as server, pytest.raises(BimodeError, match="Incorrect") as stopped:
        run_episode(llm(server))
    assert server.failures == 1
    assert DUMMY_KEY not in str(stopped.value)


CHAT, RESPONSES, ANTHROPIC = "scripted", "openai-responses:gpt-5.5", "anthropic:claude-sonnet-4-6"
GEMINI, BEDROCK = "google:gemini-3.8-flash", "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0"
TOO_MANY = "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        (CHAT, Failure(400, "Too long.", "context_length_exceeded")),
        (CHAT, Failure(400, "Too long.", "exceed_context_size_error")),
        (CHAT, Failure(400, TOO_MANY)),
        (CHAT, Failure(429, "Request too large for gpt-5.5 on tokens per min (TPM).", "rate_limit_exceeded")),
        (GEMINI, Failure(400, TOO_MANY, "INVALID_ARGUMENT")),
        (
            ANTHROPIC,
            Failure(400, "input length and `max_tokens` exceed context limit", "invalid_request_error"),
        ),
        (
            ANTHROPIC,
            Failure(413, "Request exceeds the maximum allowed number of bytes.", "request_too_large"),
        ),
        (BEDROCK, Failure(400, "Input is too long for requested model.", "ValidationException")),
        (CHAT, Reply("42", ending="length")),
        (CHAT, Reply(calls=[("shell", '{"command": "ec')], ending="length")),
        (RESPONSES, Reply("42", ending="max_output_tokens")),
        (ANTHROPIC, Reply("42", ending="max_tokens")),
        (ANTHROPIC, Reply("42", ending="model_context_window_exceeded")),
        (GEMINI, Reply("42", ending="MAX_TOKENS")),
        (RESPONSES, Reply(commentary="Still at it.")),
        (CHAT, Failure(400, "Too many images in request: 501, maximum allowed: 500.")),
    ],
)
@pytest.mark.slow
def test_a_full_context_or_a_cut_reply_is_a_scored_failure(model, reply):
    with ModelServer(in_turn(shell("true"), reply)) as server:
        episode = run_episode(llm(server, model))
    assert (episode.status, episode.success, episode.answer, episode.tool_calls) == ("limit", 0, None, 1)
    assert server.failures <= 1


@pytest.mark.parametrize(
    ("model", "reply", "flag"),
    [
        (CHAT, Reply("42", ending="content_filter"), "content-filter"),
        (CHAT, Reply(refusal="I cannot help with that."), "refusal"),
        (CHAT, Reply(), "empty-reply"),
        (RESPONSES, Reply(refusal="I cannot help with that."), "refusal"),
        (RESPONSES, Failure(400, "Your prompt was flagged.", "invalid_prompt"), "content-filter"),
        (ANTHROPIC, Reply("42", ending="refusal"), "refusal"),
        (ANTHROPIC, Reply(), "empty-reply"),
        (GEMINI, Reply(ending="SAFETY"), "content-filter"),
    ],
)
@pytest.mark.slow
def test_a_reply_that_holds_no_answer_is_flagged_with_the_reason_and_scored(model, reply, flag):
    with ModelServer(in_turn(reply)) as server:
        episode = run_episode(llm(server, model))
    assert (episode.status, episode.success, episode.answer, episode.flags[0]) == ("done", 0, None, flag)
    assert episode.reason


@pytest.mark.parametrize(
    ("model", "ending"), [(CHAT, "error"), ("openrouter:a/b", "error"), (RESPONSES, "failed")]
)
@pytest.mark.slow
def test_a_reply_that_ends_in_an_error_is_asked_for_again(monkeypatch, model, ending):
    monkeypatch.setattr(upstream, "BACKOFF_S", (0,))
    with ModelServer(in_turn(Reply("Half a", ending=ending), "42")) as server:
        episode = run_episode(llm(server, model))
    assert (episode.answer, episode.model_calls, len(server.seen)) == ("42", 1, 2)


@pytest.mark.slow
def test_only_the_final_message_is_the_answer_and_commentary_does_not_end_the_episode():
    replies = Reply(commentary="Looking."), Reply("42", commentary="Checked 17 rows.")
    with ModelServer(in_turn(*replies)) as server:
        episode = run_episode(llm(server, RESPONSES))
    assert (episode.answer, episode.model_calls) == ("42", 2)
    assert server.seen[1].body["input"][-1]["phase"] == "commentary"


@pytest.mark.slow
def test_a_pause_is_the_longer_of_the_servers_wish_and_our_back_off(monkeypatch):
    pauses = []

    async def sleep(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(upstream, "asyncio", SimpleNamespace(sleep=sleep))
    short, long = (Failure(429, headers={"retry-after-ms": ms}) for ms in (300, 90_000))
    with ModelServer(in_turn(short, short, long, "42")) as server:
        run_episode(llm(server))
    assert 0.75 <= pauses[0] <= 1 and 1.5 <= pauses[1] <= 2 and pauses[2] == 90


@pytest.mark.parametrize(
    ("model", "key", "sent"),
    [
        ("ollama:qwen3:8b", "OLLAMA_API_KEY", '"max_tokens": 77'),
        ("deepseek:deepseek-chat", "DEEPSEEK_API_KEY", '"max_tokens": 77'),
        ("openrouter:anthropic/claude-sonnet-4.6", "OPENROUTER_API_KEY", "cache_control"),
        ("azure:gpt-5.5", "AZURE_OPENAI_API_KEY", '"max_completion_tokens": 77'),
        ("azure-responses:gpt-5.5", "AZURE_OPENAI_API_KEY", '"max_output_tokens": 77'),
        (GEMINI, "GOOGLE_API_KEY", '"maxOutputTokens": 77'),
        (BEDROCK, "AWS_ACCESS_KEY_ID", "cachePoint"),
    ],
)
@pytest.mark.slow
def test_each_provider_is_asked_in_its_own_way_with_its_own_key(monkeypatch, model, key, sent):
    monkeypatch.setenv(key, "its-own-key")
    with ModelServer(in_turn(shell("echo hello"), "42"), delay_s=0.05) as server:
        episode = run_episode(llm(server, model, options={"settings": {"max_tokens": 77}}))
    assert episode.success == 1 and counts(episode, server) == server.counts() and episode.model_s >= 0.1
    assert sent in json.dumps(server.seen[1].body) and "its-own-key" in str(server.seen[1].headers)
    assert (episode.cost_usd is None) == model.startswith("ollama")


@pytest.mark.parametrize(
    ("url", "prefix"),
    [
        ("http://127.0.0.1:11434/v1", "ollama"),
        ("https://api.deepseek.com", "deepseek"),
        ("https://openrouter.ai/api/v1", "openrouter"),
        ("http://127.0.0.1:8080/v1", "openai-chat"),
        ("https://not-openrouter.ai/api/v1", "openai-chat"),
        ("https://openrouter.ai.example.org/api/v1", "openai-chat"),
    ],
)
def test_a_base_url_names_its_provider_and_still_takes_openais_key(monkeypatch, url, prefix):
    monkeypatch.delenv(SERVICES[prefix].key_variables[0])
    monkeypatch.setenv("OPENAI_API_KEY", "as-before")
    route = find_route("qwen3:8b", url, None)
    assert (route.prefix, route.name, route.key) == (prefix, "qwen3:8b", "as-before")


@pytest.mark.parametrize(
    ("name", "limit", "requests"), [("model_calls", 2, 2), ("tokens", 9, 1), ("cost_usd", 0.01, 1)]
)
@pytest.mark.slow
def test_an_endless_agent_is_stopped_by_its_budget(name, limit, requests):
    with ModelServer(in_turn(shell("true"))) as server:
        episode = run_episode(llm(server), budget=Budget(**{name: limit}), prices=PRICES)
    assert (episode.status, episode.success, len(server.seen)) == ("limit", 0, requests)
    assert episode.reason.startswith(name)


@pytest.mark.slow
def test_a_request_that_hangs_is_retried_off_the_clock_and_is_never_scored(monkeypatch):
    monkeypatch.setattr(upstream, "BACKOFF_S", (0,) * 7)
    quick = {"settings": {"request_timeout": 1}}
    with ModelServer(in_turn(None, "42", None)) as server:
        retried = run_episode(llm(server, options=quick), budget=Budget(time_s=1))
        silent = run_episode(llm(server), budget=Budget(time_s=0.2))
    assert (retried.status, retried.success) == ("done", 1)
    assert (silent.error_kind, silent.success) == ("provider", None) and "try 3" in silent.reason


@pytest.mark.slow
def test_a_model_that_answers_too_slowly_runs_out_of_time():
    patient = {"settings": {"request_timeout": 60}}
    with ModelServer(in_turn("42"), delay_s=0.6) as server:
        episode = run_episode(llm(server, options=patient), budget=Budget(time_s=0.5))
    assert (episode.status, episode.reason[:6]) == ("limit", "time_s")


@pytest.mark.parametrize(
    ("player", "problem"),
    [
        ({}, "needs a model"),
        ({"model": "gpt-5.5"}, "openai:NAME"),
        ({"model": "openai:m", "options": {"api_key_env": "NO_SUCH_VARIABLE"}}, "Set NO_SUCH_VARIABLE"),
        ({"model": "openai:m", "options": {"temperature": 1}}, "Choose from api_key_env"),
        (
            {"model": "openai:m", "options": {"settings": {"reasoning_effort": 1}}},
            "mean openai_reasoning_effort",
        ),
        ({"model": "anthropic:m", "options": {"settings": {"openai_store": 1}}}, "no setting openai_store"),
        ({"model": "azure:m"}, "AZURE_OPENAI_ENDPOINT"),
        ({"model": "openai:unheard-of"}, "no price is known"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_anything_is_spent(player, problem):
    with pytest.raises(UsageError, match=problem):
        make_agent(Player(agent="llm", **player), Experiment(budget=Budget(cost_usd=1)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "depth"), [("scripted", 300), ("scripted", 5000), ("anthropic:claude-x", 150)]
)
def test_arguments_that_are_nested_too_deeply_are_a_malformed_call(model, depth):
    arguments = '{"command": ' + "[" * depth + "]" * depth + "}"
    call = ("shell", arguments if model == "scripted" else json.loads(arguments))
    with ModelServer(in_turn([call], "42")) as server:
        episode = run_episode(llm(server, model))
    assert (
        episode.success == 1 and episode.calls[0].malformed and "nested more than" in episode.calls[0].output
    )
    assert replay(episode, Errand()).calls[0].malformed


@pytest.mark.parametrize(
    ("model", "ending"), [(GEMINI, "MALFORMED_FUNCTION_CALL"), (BEDROCK, "malformed_tool_use")]
)
@pytest.mark.slow
def test_a_call_that_the_provider_could_not_read_is_the_agents_and_its_tokens_count(model, ending):
    with ModelServer(in_turn(Reply(ending=ending), "42")) as server:
        episode = run_episode(llm(server, model))
    assert (episode.success, [call.malformed for call in episode.calls]) == (1, [True])
    assert counts(episode, server) == server.counts() | {"tool_calls": 1}


@pytest.mark.slow
def test_a_failed_reply_that_was_billed_counts_toward_cost_alone(monkeypatch):
    monkeypatch.setattr(upstream, "BACKOFF_S", (0,))
    with ModelServer(in_turn(Reply("Half a", ending="error"), "42")) as server:
        episode = run_episode(llm(server), prices=PRICES)
    failed, answered = (seen.input_tokens + seen.output_tokens for seen in server.seen)
    assert (episode.tokens, episode.cost_usd) == (answered, pytest.approx((failed + answered) / 1000))


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (Failure(400, "Too long.", "context_length_exceeded"), "very first request is too large"),
        (
            Failure(429, "Rate limit reached on tokens per day (TPD).", "rate_limit_exceeded"),
            "quota is spent",
        ),
        (Failure(400, "Function tools are not supported here. Use /v1/responses."), "`openai-responses:`"),
    ],
)
@pytest.mark.slow
def test_what_no_episode_could_get_past_stops_the_run_with_advice(failure, advice):
    with ModelServer(in_turn(failure)) as server, pytest.raises(BimodeError, match=advice):
        run_episode(llm(server))
    assert server.failures == 1


@pytest.mark.slow
def test_a_server_error_that_blames_its_context_size_is_retried(monkeypatch):
    monkeypatch.setattr(upstream, "BACKOFF_S", (0,))
    with ModelServer(in_turn(shell("true"), Failure(500, "Context size has been exceeded."), "42")) as server:
        assert run_episode(llm(server)).success == 1


@pytest.mark.slow
def test_a_model_that_takes_tools_only_through_the_responses_api_is_told_the_prefix():
    with (
        ModelServer(in_turn("42")) as server,
        pytest.raises(BimodeError, match="openai-responses:") as stopped,
    ):
        run_episode(llm(server, "openai:gpt-6.2-sol"))
    assert "OpenAIResponsesModel" not in str(stopped.value)


@pytest.mark.slow
def test_a_paused_turn_is_continued():
    with ModelServer(in_turn(Reply("Searching.", ending="pause_turn"), "42")) as server:
        episode = run_episode(llm(server, ANTHROPIC))
    assert (episode.answer, episode.model_calls) == ("42", 2)
    assert server.seen[1].body["messages"][-1]["role"] == "assistant"


def test_a_replys_cap_leaves_room_for_thinking_and_holds_back_little_of_bedrocks_quota():
    def sent(model, thinking):
        with ModelServer(in_turn("OK")) as server:
            player = Player(**llm(server, model, options={"settings": {"thinking": thinking}}))
            make_agent(player, Experiment()).probe()
        return server.seen[0].body

    high, higher = (sent("anthropic:claude-sonnet-4-5", level) for level in ("high", "xhigh"))
    assert high["thinking"]["budget_tokens"] < higher["thinking"]["budget_tokens"] < higher["max_tokens"]
    assert sent(BEDROCK, False)["inferenceConfig"]["maxTokens"] == 16_000
    thinking = sent(BEDROCK, "high")
    budget = thinking["additionalModelRequestFields"]["thinking"]["budget_tokens"]
    assert thinking["inferenceConfig"]["maxTokens"] == 16_000 + budget
