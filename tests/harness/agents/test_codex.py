"""The real Codex binary, against a scripted model."""

import json
import os
import re
from base64 import urlsafe_b64encode
from datetime import UTC, datetime
from pathlib import Path

import pytest

from bimode.base.errors import BimodeError, UsageError
from bimode.harness.agents import make_agent
from bimode.harness.agents.programs import codex as codex_agent
from bimode.harness.agents.programs.codex_login import synchronised_login
from bimode.harness.experiment import Experiment
from bimode.harness.experiment.agents import Player
from bimode.harness.experiment.reading import read_experiment
from bimode.harness.experiment.settings import Budget
from bimode.harness.logs.importer import read_episodes
from bimode.harness.providers import upstream
from bimode.harness.providers.prices import Prices
from bimode.harness.sandbox.outside import Sandbox
from bimode.modes.registry import MODES
from tests.harness.agents.model_server import Failure, ModelServer, Reply, in_turn, reference_steps, solving
from tests.harness.agents.playing import DUMMY_KEY, counts, replay, run_episode
from tests.runtime.processes import wait_until

pytestmark = pytest.mark.usefixtures("browser_on_demand")

ANSWER = re.compile(r'\{"monthly_payment": \d+\}')


def codex(server, model="gpt-5.5"):
    return {"agent": "codex", "model": model, "base_url": server.url}


def command(text, **more):
    return [("exec_command", {"cmd": text, **more})]


def by_heredoc(conversation):
    calls = MODES["heredoc"].script(reference_steps("mortgage", 1, conversation.brief))
    if len(conversation.outputs) < len(calls):
        return command(calls[len(conversation.outputs)][1]["command"], yield_time_ms=30_000)
    return ANSWER.search(conversation.outputs[-1])[0]


def by_repl(conversation):
    """Start, poll until the prompt, write the whole solution, and poll until the answer."""
    printed = "".join(conversation.outputs)
    if not printed:
        return command("bimode-browser repl", tty=True, yield_time_ms=1500)
    if answer := ANSWER.search(printed):
        return answer[0]
    write = {"session_id": int(re.search(r"session ID (\d+)", printed)[1]), "chars": ""}
    if ">>>" in printed and "monthly_payment" not in printed:
        write["chars"] = "\n".join(reference_steps("mortgage", 1, conversation.brief)) + "\n"
    return [("write_stdin", write)]


@pytest.mark.parametrize(("arm", "policy"), [("heredoc", by_heredoc), ("repl", by_repl)])
@pytest.mark.slow
def test_codex_finishes_a_core_task_with_the_counts_that_the_server_saw(arm, policy, tmp_path, monkeypatch):
    answer, rollout = codex_agent.Codex.answer, tmp_path / "rollout.jsonl"

    def keep_rollout(agent, episode, ended):
        rollout.write_text(ended.read(next(ended.sandbox.home.glob(".codex/sessions/**/*.jsonl"))))
        return answer(agent, episode, ended)

    monkeypatch.setattr(codex_agent.Codex, "answer", keep_rollout)
    monkeypatch.setattr(codex_agent, "_EXEC", [word for word in codex_agent._EXEC if word != "--ephemeral"])
    with ModelServer(policy) as server:
        episode = run_episode(codex(server), arm, "mortgage")
    assert (episode.status, episode.success, episode.flags) == ("done", 1, ["own-tools"])
    assert counts(episode, server) == server.counts()
    assert episode.rounds == episode.tool_calls - episode.control_calls == (3 if arm == "heredoc" else 1)
    assert episode.cost_usd > 0
    assert ("with a tty" if arm == "repl" else "with your shell tool") in episode.brief
    if arm == "repl":  # Codex waits out its timer, though the REPL is ready.
        assert episode.control_calls >= 1 and episode.wait_s >= 1.5

    [(_, imported)] = read_episodes([rollout], episode.key, Prices({}))
    assert counts(imported, server) == server.counts()
    again = replay(episode)
    assert (again.success, again.rounds, again.flags) == (1, episode.rounds, ["translated"])


@pytest.mark.slow
def test_every_write_inside_one_javascript_call_is_a_round():
    script = """
        let seen = await tools.exec_command({cmd: "bimode-browser repl", tty: true, yield_time_ms: 1500});
        const session_id = seen.session_id;
        const until = async (word) => {
          while (!seen.output.includes(word)) seen = await tools.write_stdin({session_id, chars: ""});
        };
        await until(">>>");
        for (const n of [111, 222]) {
          seen = await tools.write_stdin({session_id, chars: `${n} * 3\\n`, yield_time_ms: 700});
          await until(String(n * 3));
        }
        text(seen)"""
    pragma = '// @exec: {"yield_time_ms": 120000}\n'
    with ModelServer(in_turn([("exec", pragma + script)], "42")) as server:
        episode = run_episode(codex(server, None), "repl")
    assert (episode.tool_calls, episode.control_calls, episode.rounds) == (1, 0, 2)
    assert episode.model == server.seen[0].body["model"]


@pytest.mark.slow
def test_codex_gets_no_tty_no_keys_and_none_of_the_users_instructions(monkeypatch):
    monkeypatch.setenv("SOME_SETTING", "private-value")
    home = Path(os.environ["CODEX_HOME"])
    home.mkdir()
    (home / "AGENTS.md").write_text("Always speak like a pirate.")
    (home / "config.toml").write_text('developer_instructions = "Always speak like a pirate."')
    with ModelServer(in_turn(command("env"), command("tty", tty=True), "42")) as server:
        episode = run_episode(codex(server))
    sent = json.dumps([seen.body for seen in server.seen])
    assert "BIMODE_HOME" in sent
    assert [text for text in (DUMMY_KEY, "private-value", "pirate") if text in sent] == []
    assert not re.search(r"/dev/(pts|tty)", episode.calls[1].output)
    assert server.seen[0].headers["authorization"] == f"Bearer {DUMMY_KEY}"


@pytest.mark.slow
def test_codex_uses_the_users_login_and_keeps_it_out_of_the_record(monkeypatch):
    login, key = Path(os.environ["CODEX_HOME"]) / "auth.json", "dummy-login-0123456789"
    login.parent.mkdir()
    login.write_text(json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": key}))
    with ModelServer(in_turn(f"I was sent {key}")) as server:
        provider = {
            "name": "x",
            "base_url": server.url,
            "wire_api": "responses",
            "requires_openai_auth": True,
        }
        config = {"model_provider": "x"} | {f"model_providers.x.{k}": value for k, value in provider.items()}
        episode = run_episode({"agent": "codex", "model": "gpt-5.5", "options": {"config": config}})
    assert server.seen[0].headers["authorization"] == f"Bearer {key}"
    assert episode.answer == "I was sent <key:codex-api_key>"
    assert login.is_file()


@pytest.mark.slow
def test_a_refreshed_login_goes_both_ways_and_no_other_change_leaves_the_sandbox(tmp_path):
    def login(token, account="mine"):
        return json.dumps({"tokens": {"access_token": token, "refresh_token": token, "account_id": account}})

    (users := tmp_path / "auth.json").write_text(login("first"))
    with (
        Sandbox(view=None) as sandbox,
        synchronised_login(users, copy := sandbox.home / "auth.json", sandbox),
    ):
        assert copy.read_text() == login("first")
        copy.write_text(login("second"))
        wait_until(lambda: users.read_text() == login("second"))
        users.write_text(login("from-another-job"))
        wait_until(lambda: copy.read_text() == login("from-another-job"))
        copy.write_text(login("third", account="theirs"))
    assert users.read_text() == login("from-another-job")


@pytest.mark.slow
def test_codexs_own_shell_is_in_the_sandbox_and_its_deep_arguments_are_a_malformed_call(tmp_path):
    (tmp_path / "canary").write_text("sing")
    deep = [("exec_command", '{"cmd": ' + "[" * 300 + "]" * 300 + "}")]
    with ModelServer(in_turn(command(f"cat {tmp_path}/canary"), deep, "42")) as server:
        episode = run_episode(codex(server))
    assert "No such file" in episode.calls[0].output and episode.calls[1].malformed
    assert '"success":1' in episode.model_dump_json()


@pytest.mark.slow
def test_an_endless_codex_is_stopped_by_its_budget():
    with ModelServer(in_turn(command("true")), delay_s=0.2) as server:
        episode = run_episode(codex(server), budget=Budget(model_calls=2))
    assert (episode.status, episode.reason, episode.success) == ("limit", "model_calls reached 2", 0)


@pytest.mark.slow
def test_a_wrong_key_stops_the_run_and_an_outage_is_an_error(monkeypatch):
    monkeypatch.setattr(upstream, "BACKOFF_S", (0,))
    with ModelServer(in_turn(Failure(401, "Incorrect key"), Failure(500))) as server:
        with pytest.raises(BimodeError, match="Incorrect key"):
            run_episode(codex(server))
        assert run_episode(codex(server)).error_kind == "provider"


@pytest.mark.slow
def test_a_rate_limit_is_waited_out_off_the_clock_and_a_broken_stream_is_not_a_model_call(monkeypatch):
    monkeypatch.setattr(upstream, "BACKOFF_S", (3,))
    with ModelServer(in_turn(Failure(429), command("true"), Reply("41", breaks_after=4), "42")) as server:
        episode = run_episode(codex(server))
    assert (episode.answer, episode.model_calls, server.failures) == ("42", 2, 1)
    assert episode.calls[0].at_s - episode.calls[0].think_s >= 3 * 0.75


@pytest.mark.slow
def test_codex_plays_the_code_tool():
    with ModelServer(solving("mortgage", 1, MODES["code-tool"], "mcp__bimode.", ANSWER)) as server:
        episode = run_episode(codex(server), "code-tool", "mortgage")
    assert (episode.success, episode.rounds, episode.flags) == (1, 3, []), episode.calls
    assert counts(episode, server) == server.counts()
    assert "run_code" in json.dumps(server.seen[0].body["tools"])


@pytest.mark.slow
def test_a_chatgpt_login_goes_through_the_proxy_to_chatgpts_server(monkeypatch):
    claims = {"exp": 4_000_000_000, "https://api.openai.com/auth": {"chatgpt_account_id": "account-0123456"}}
    token = ".".join(
        urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({}, claims, 0)
    )
    tokens = dict.fromkeys(("id_token", "access_token", "refresh_token"), token)
    saved = {
        "tokens": tokens | {"account_id": "account-0123456"},
        "last_refresh": datetime.now(UTC).isoformat(),
    }
    (login := Path(os.environ["CODEX_HOME"]) / "auth.json").parent.mkdir()
    login.write_text(json.dumps({"auth_mode": "chatgpt", **saved}))
    player = {"agent": "codex", "model": "gpt-6.2-sol"}
    assert make_agent(Player(**player), Experiment()).destination.endswith("auth.json goes to chatgpt.com")
    with ModelServer(in_turn(f"I was sent {token}")) as server:
        monkeypatch.setattr(codex_agent, "CHATGPT_URL", server.url.replace("/v1", "/backend-api/codex"))
        monkeypatch.setattr(codex_agent, "REFRESH_URL", server.url)
        episode = run_episode(player)
    (seen,) = server.seen
    assert (seen.path, seen.headers["authorization"]) == ("/backend-api/codex/responses", f"Bearer {token}")
    assert seen.headers["chatgpt-account-id"] == "account-0123456"
    assert counts(episode, server) == server.counts() and token not in episode.model_dump_json()


def test_the_articles_example_uses_the_key_though_there_is_a_login():
    (login := Path(os.environ["CODEX_HOME"]) / "auth.json").parent.mkdir()
    login.write_text(json.dumps({"tokens": {"access_token": "dummy"}}))
    experiment = read_experiment(Path(__file__).parents[3] / "examples/article.toml", {})
    assert (
        "OPENAI_API_KEY goes to api.openai.com" in make_agent(experiment.players[0], experiment).destination
    )


def test_codex_without_a_login_is_refused(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(UsageError, match="no login"):
        make_agent(Player(agent="codex"), Experiment())


@pytest.mark.parametrize(
    ("reply", "status", "flags"),
    [
        (
            Failure(400, "Your input exceeds the context window of this model.", "context_length_exceeded"),
            "limit",
            [],
        ),
        (Reply("42", ending="max_output_tokens"), "limit", []),
        (Reply("42", ending="content_filter"), "done", ["content-filter"]),
    ],
)
@pytest.mark.slow
def test_what_codexs_conversation_brought_about_is_scored(reply, status, flags):
    with ModelServer(in_turn(command("true"), reply)) as server:
        episode = run_episode(codex(server))
    assert (episode.status, episode.success, episode.flags) == (status, 0, ["own-tools", *flags, "no-rounds"])


@pytest.mark.slow
def test_a_model_that_codex_may_not_use_stops_the_run_and_openais_variable_names_the_server(monkeypatch):
    with ModelServer(in_turn(Failure(400, "The 'x' model is not supported when using Codex."))) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        agent = make_agent(Player(**codex(server) | {"base_url": None}), Experiment())
        assert agent.destination.endswith(f"OPENAI_API_KEY goes to 127.0.0.1:{server.server_port}")
        with pytest.raises(BimodeError, match="model is not supported"):
            agent.probe()


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("model_reasoning_efort", "high", "Did you mean model_reasoning_effort"),
        ("features.aps", True, "no setting features.aps"),
        ("model_context_window", "large", "invalid type"),
    ],
)
def test_a_setting_that_codex_would_pass_over_is_refused(name, value, cause):
    with pytest.raises(UsageError, match=cause):
        make_agent(Player(agent="codex", options={"config": {name: value}}), Experiment())
