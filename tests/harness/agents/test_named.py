"""Each agent by name: the real program, in the sandbox, against a scripted model."""

import json
import re
import sys
import time
from typing import NamedTuple

import pytest

from bimode.base.errors import BimodeError, UsageError
from bimode.harness.agents import make_agent
from bimode.harness.episode.active import ActiveEpisode
from bimode.harness.experiment import Experiment
from bimode.harness.experiment.agents import Player
from bimode.harness.experiment.settings import Budget
from bimode.modes.registry import MODES
from tests.harness.agents.model_server import Failure, ModelServer, in_turn, reference_steps
from tests.harness.agents.playing import DUMMY_KEY, counts, run_episode
from tests.programs import needs

pytestmark = pytest.mark.usefixtures("browser_on_demand")

ANSWER = re.compile(r'\{"monthly_payment": \d+\}')
CLAUDE, GEMINI = "anthropic:claude-sonnet-4-6", "google:gemini-3.8-flash"


class Known(NamedTuple):
    program: str
    model: str
    shell: str
    """The name of its shell tool."""
    mcp_prefix: str = ""
    more: dict = {}  # noqa: RUF012
    """Other arguments that its shell tool needs."""


AGENTS = {
    "claude-code": Known("claude", CLAUDE, "Bash", "mcp__bimode__"),
    "gemini": Known("gemini", GEMINI, "run_shell_command", "mcp_bimode_"),
    "opencode": Known("opencode", "openai:gpt-5.5", "bash", "bimode_", {"description": "Go on"}),
    "pi": Known("pi", "openai:gpt-5.5", "bash"),
}


def each(*names):
    return [pytest.param(name, marks=needs(AGENTS[name].program)) for name in names or AGENTS]


def player(agent, server, model=None):
    model = model or AGENTS[agent].model
    url = server.url.removesuffix("/v1") if model in (CLAUDE, GEMINI) else server.url
    return {"agent": agent, "model": model, "base_url": url}


def shell(agent, command):
    return [(AGENTS[agent].shell, {"command": command, **AGENTS[agent].more})]


def solving(agent):
    """It plays `mortgage` in the mode that the brief speaks of."""

    def policy(seen):
        arm = "repl-tmux" if "tmux" in seen.brief else "heredoc" if "<<" in seen.brief else "code-tool"
        calls = MODES[arm].script(reference_steps("mortgage", 1, seen.brief))
        if len(seen.outputs) == len(calls):
            return ANSWER.findall(seen.outputs[-1])[-1]
        tool, given = calls[len(seen.outputs)]
        return (
            shell(agent, given["command"]) if tool == "shell" else [(AGENTS[agent].mcp_prefix + tool, given)]
        )

    return lambda seen: policy(seen) if "## Task" in seen.brief else "OK"


@pytest.mark.parametrize("agent", each())
@pytest.mark.slow
@needs("tmux")
def test_one_command_plays_both_modes_with_the_counts_that_the_server_saw(agent, study):
    with ModelServer(solving(agent)) as server:
        flags = [word for key, value in player(agent, server).items() for word in (f"--{key}", value)]
        study.run(
            *(word.replace("base_url", "base-url") for word in flags), "--tasks", "mortgage", "--out", "run"
        )
    exchanges, episodes = server.seen, {key.arm: episode for key, episode in study.episodes().items()}
    assert sorted(episodes) == ["heredoc", "repl-tmux"]
    for arm, episode in episodes.items():
        sent = [(seen, json.dumps(seen.body)) for seen in exchanges]
        marker = "bimode-browser python <<" if arm == "heredoc" else "bimode-browser repl"
        server.seen = [seen for seen, text in sent if marker in text]
        assert (episode.status, episode.success, episode.rounds) == ("done", 1, 3), episode.reason
        assert counts(episode, server) == server.counts()
        assert episode.flags == ["own-tools"] and episode.cost_usd > 0
        assert ANSWER.search(episode.calls[-1].output)
        assert episode.exec_s <= episode.tool_s <= episode.time_s - episode.model_s + 1e-6
        assert {each.call for each in episode.journal} == set(range(episode.tool_calls)[-3:])
    assert all(DUMMY_KEY in str(seen.headers) for seen in exchanges) and not study.leftovers()


@pytest.mark.parametrize("agent", each("claude-code", "gemini", "opencode"))
@pytest.mark.slow
def test_one_that_speaks_mcp_plays_the_code_tool_and_no_call_is_counted_twice(agent):
    with ModelServer(solving(agent)) as server:
        episode = run_episode(player(agent, server), "code-tool", "mortgage")
    assert (episode.success, episode.rounds, episode.flags) == (1, 3, []), episode.reason
    assert counts(episode, server) == server.counts()
    assert [(call.tool, call.request) for call in episode.calls] == [("run_code", n) for n in range(3)]


@pytest.mark.parametrize("agent", each("claude-code", "gemini", "opencode"))
@pytest.mark.slow
def test_the_first_request_names_the_arms_tools_even_if_they_are_slow_to_come(agent, monkeypatch):
    definitions = ActiveEpisode.tool_definitions
    monkeypatch.setattr(ActiveEpisode, "tool_definitions", lambda self: time.sleep(6) or definitions(self))
    with ModelServer(in_turn("42")) as server:
        run_episode(player(agent, server), "code-tool")
    # Claude Code lists the name in a message, and sends the definition once the model has searched for it.
    assert f"{AGENTS[agent].mcp_prefix}run_code" in json.dumps(server.seen[0].body)


@needs("claude")
@pytest.mark.slow
def test_claude_codes_search_for_the_arms_tool_is_a_call_and_no_round():
    search = [("ToolSearch", {"query": "select:mcp__bimode__run_code"})]
    with ModelServer(in_turn(search, [("mcp__bimode__run_code", {"code": "6 * 7"})], "42")) as server:
        episode = run_episode(player("claude-code", server), "code-tool")
    outputs = [(call.tool, call.output) for call in episode.calls]
    assert outputs == [("ToolSearch", "[tool_reference]"), ("run_code", "42\n")]
    assert episode.rounds == 1 and counts(episode, server) == server.counts()


@pytest.mark.parametrize("agent", each("opencode", "pi"))
@pytest.mark.parametrize("model", ["openai-responses:gpt-5.5", CLAUDE, GEMINI])
@pytest.mark.slow
def test_one_that_speaks_several_apis_is_measured_in_each(agent, model):
    with ModelServer(in_turn(shell(agent, "env"), "42")) as server:
        episode = run_episode(player(agent, server, model))
    assert episode.success == 1 and counts(episode, server) == server.counts(), episode.reason
    assert "BIMODE_HOME" in episode.calls[0].output
    assert DUMMY_KEY not in json.dumps(server.seen[1].body) and DUMMY_KEY in str(server.seen[1].headers)


@needs("claude")
@pytest.mark.slow
def test_a_helper_agents_requests_and_calls_are_counted():
    def policy(seen):
        if "Count the files" in seen.brief:
            return "Seven." if seen.outputs else shell("claude-code", "echo 7")
        task = {"description": "Count", "prompt": "Count the files.", "subagent_type": "general-purpose"}
        return "42" if seen.outputs else [("Agent", task | {"run_in_background": False})]

    with ModelServer(policy, delay_s=0.3) as server:
        episode = run_episode(player("claude-code", server))
    assert (episode.answer, episode.model_calls) == ("42", 4) and counts(episode, server) == server.counts()
    assert {call.tool for call in episode.calls} == {"Agent", "Bash"}
    assert episode.model_s >= 4 * 0.3


@needs("claude")
@pytest.mark.slow
@pytest.mark.parametrize("model", ["anthropic:sonnet[1m]", f"{CLAUDE}[1m]"])
def test_claude_code_takes_a_name_with_the_size_of_the_context(model):
    with ModelServer(in_turn("42")) as server:
        episode = run_episode(player("claude-code", server) | {"model": model})
    assert (episode.success, episode.model) == (1, model)
    assert episode.requests[0].asked_for == server.seen[0].model != model


@pytest.mark.parametrize("agent", each())
@pytest.mark.slow
def test_a_budget_is_kept_before_the_request_and_a_wrong_key_stops_the_run(agent):
    with ModelServer(
        in_turn(shell(agent, "echo 1"), shell(agent, "echo 2"), Failure(401, "Bad key"))
    ) as server:
        episode = run_episode(player(agent, server), budget=Budget(model_calls=2))
        assert (episode.status, episode.reason, episode.tool_calls) == ("limit", "model_calls reached 2", 2)
        assert (len(server.seen), server.failures) == (2, 0)
        with pytest.raises(BimodeError, match="Bad key"):
            make_agent(Player(**player(agent, server)), Experiment()).probe()
    assert server.failures == 1


OWN_PROGRAM = """
import json, os, sys, urllib.request
settings = json.load(open(os.path.expanduser("~/.mine/settings.json")))
said = [{"role": "user", "content": f"{os.environ['GREETING']} {sys.argv[2]} {sys.stdin.read()}"}]
body = json.dumps({"model": sys.argv[1], "messages": said}).encode()
urllib.request.urlopen(settings["server"]["url"] + "/chat/completions", body)
"""


@pytest.mark.slow
def test_an_experiment_file_adds_an_agent(study):
    (study.folder / "mine.py").write_text(OWN_PROGRAM)
    (study.folder / "x.toml").write_text(f"""
agent = "mine"
model = "openai:gpt-5.5"
options.args = "loudly"
[agents.mine]
command = "{sys.executable} ./mine.py {{model}}"
env.GREETING = "Hello"
files.".mine/settings.json".server.url = "{{base_url}}"
""")
    with ModelServer(in_turn("42")) as server:
        study.run(
            "x.toml", "--base-url", server.url, "--tasks", "mortgage", "--arms", "heredoc", "--out", "run"
        )
    (episode,) = study.episodes().values()
    assert (episode.agent, episode.answer, episode.model_calls) == ("mine", "42", 1)
    assert server.seen[-1].body["messages"][0]["content"].startswith("Hello loudly Do the task")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"command": "no-such-agent", "install": "npm install -g it"}, "Install it with `npm install -g it`"),
        ({"command": "true", "apis": {"messages": {}}}, "Write the model as anthropic:NAME"),
    ],
)
def test_a_program_that_is_missing_or_speaks_another_api_is_refused(settings, problem):
    experiment = Experiment(agents={"mine": settings})
    with pytest.raises(UsageError, match=problem):
        make_agent(Player(agent="mine", model="openai:gpt-5.5"), experiment)
