"""Agents that are programs: by MCP, by plain HTTP, and with a shell of their own."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from bimode.base.errors import BimodeError, UsageError
from bimode.harness.agents import make_agent
from bimode.harness.experiment import Experiment
from bimode.harness.experiment.agents import Player
from bimode.harness.experiment.settings import Budget
from bimode.harness.providers import upstream
from bimode.modes.registry import MODES
from tests.harness.agents.model_server import ORIGIN, Failure, ModelServer, in_turn, solving
from tests.harness.agents.playing import DUMMY_KEY, Errand, counts, run_episode, shell

pytestmark = pytest.mark.usefixtures("browser_on_demand")

ROOT = Path(__file__).parents[3]
BY_HTTP = shlex.join([sys.executable, "examples/agent/agent.py"])
BY_MCP = shlex.join([sys.executable, "tests/harness/agents/mcp_agent.py", "{mcp_config}", "{brief}"])
OWN_SHELL = [sys.executable, "tests/harness/agents/openai_agent.py"]


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def program(command, server=None, **options):
    served = {"model": "openai:gpt-5.5", "base_url": server.url} if server else {}
    return {"agent": "command", "command": command, "options": options, **served}


def script(text, **options):
    return program(shlex.join(["sh", "-c", text]), **options)


def reporting(*lines):
    return f'printf "%s\\n" {shlex.join(map(json.dumps, lines))} >> "$BIMODE_USAGE_FILE"'


@pytest.mark.parametrize(
    ("command", "arm"),
    [(BY_MCP, "heredoc"), (BY_MCP, "repl"), (BY_HTTP, "repl")],
    ids=["mcp-heredoc", "mcp-repl", "example-repl"],
)
@pytest.mark.slow
def test_a_program_finishes_a_core_task_with_the_counts_that_the_server_saw(command, arm):
    with ModelServer(solving("mortgage", 1, MODES[arm])) as server:
        episode = run_episode(program(command, server), arm, "mortgage", allow_read=["examples/agent"])
    assert (episode.status, episode.success, episode.rounds, episode.flags) == ("done", 1, 3, [])
    assert counts(episode, server) == server.counts()
    assert episode.cost_usd > 0
    offered = [tool["function"]["name"] for tool in server.seen[0].body["tools"]]
    assert offered == (["shell", "terminal"] if arm == "repl" else ["shell"])


@pytest.mark.slow
def test_the_brief_stays_data(tmp_path):
    prompt = f"Say '\"; touch {tmp_path}/a; $(touch {tmp_path}/b) `touch {tmp_path}/c` {{scratch}} 住所"
    episode = run_episode(program("printf %s {brief}"), task=Errand(prompt), no_sandbox=True)
    assert prompt in episode.answer
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_answer_file_wins_over_the_output():
    written = r"""echo thinking; printf '\357\273\27742\r\n' > "$BIMODE_ANSWER_FILE" """
    assert run_episode(script(written)).success == 1


@pytest.mark.slow
def test_a_program_gets_only_the_keys_that_are_passed_and_none_is_stored(monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "other-key-0123456789")
    episode = run_episode(script('echo "$OPENAI_API_KEY,$OTHER_API_KEY"', pass_env=["OTHER_API_KEY"]))
    assert episode.answer == ",<key:OTHER_API_KEY>"
    assert DUMMY_KEY not in episode.model_dump_json()


@pytest.mark.parametrize(("amounts", "cumulative"), [((100, 200, 300), False), ((100, 300, 300, 600), True)])
@pytest.mark.slow
def test_usage_adds_up_whether_reported_singly_or_cumulatively(amounts, cumulative):
    lines = [{"input_tokens": n, "output_tokens": 0, "cumulative": cumulative} for n in amounts]
    episode = run_episode(script(reporting(*lines)))
    assert (episode.tokens, episode.model_calls, episode.cost_usd) == (600, 3, None)


@pytest.mark.slow
def test_usage_that_leaves_the_cache_out_of_input_is_refused():
    with pytest.raises(BimodeError, match="must include cached_tokens"):
        run_episode(script(reporting({"input_tokens": 9, "cached_tokens": 17_102, "output_tokens": 1})))


@pytest.mark.slow
def test_calls_through_a_programs_own_shell_are_unknown_not_zero(capsys):
    own = script("echo '6 * 7' | bimode-browser python", own_tools=True)
    episode = run_episode(own, budget=Budget(tokens=1000))
    assert (episode.success, episode.rounds, episode.tool_calls, episode.tokens) == (1, 1, None, None)
    assert episode.flags == ["own-tools", "budget-unenforced"]
    assert "budget tokens is not being kept" in capsys.readouterr().err


@pytest.mark.slow
def test_the_counts_of_a_program_that_drives_another_browser_are_unknown():
    episode = run_episode(script("echo 42"))
    assert (episode.success, episode.flags) == (1, ["own-tools", "other-browser"])
    assert {episode.rounds, episode.tool_calls, episode.tokens, episode.exec_s, episode.model_s} == {None}


@pytest.mark.slow
def test_a_program_that_overspends_is_ended():
    spent = reporting(*[{"input_tokens": 100, "output_tokens": 0}] * 2)
    episode = run_episode(script(f"sleep 600 & {spent}; wait"), budget=Budget(tokens=50))
    assert (episode.status, episode.reason) == ("limit", "tokens reached 50")


@pytest.mark.slow
def test_the_tool_server_refuses_a_wrong_address_and_a_call_that_is_not_json():
    code = """
import os, urllib.request as r
for url, data in ((os.environ["BIMODE_TOOLS_URL"] + "x", b'{"name": "shell"}'),
                  (os.environ["BIMODE_TOOLS_URL"], b"ls")):
    try: r.urlopen(url, data)
    except r.HTTPError as error: print(error.code)
"""
    episode = run_episode(program(shlex.join([sys.executable, "-c", code])))
    assert (episode.answer.split(), episode.tool_calls) == (["404", "400"], None)


@pytest.mark.slow
def test_a_program_runs_out_of_tool_calls():
    with ModelServer(in_turn(shell("true"))) as server:
        episode = run_episode(program(BY_HTTP, server), budget=Budget(tool_calls=2))
    assert (episode.status, episode.tool_calls, episode.success) == ("limit", 2, 0)


@pytest.mark.slow
def test_a_program_that_fails_before_playing_is_an_error_with_its_own_words():
    episode = run_episode(script("echo Please log in >&2; exit 1"))
    assert (episode.error_kind, episode.success) == ("agent-start", None)
    assert "Please log in" in episode.reason


@pytest.mark.slow
def test_claude_codes_stream_gives_the_answer_and_the_usage(outside_data):
    episode = run_episode(program(shlex.join(["cat", str(outside_data / "claude-code-stream.jsonl")])))
    assert (episode.answer, episode.model_calls, episode.output_tokens) == ("(removed)", 28, 6241)


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("", "needs a command"),
        ("no-such-program", "not found"),
        ("echo 'open", "Cannot read"),
        ("sh -c 'echo {brief}'", "word by itself"),
        ("sh -c {brief}", "word by itself"),
        ("cat | tail", "No shell"),
        ("echo {model}", "no model"),
    ],
)
def test_a_command_that_cannot_work_is_refused(command, problem):
    with pytest.raises(UsageError, match=problem):
        make_agent(Player(agent="command", command=command), Experiment())


def test_an_empty_key_is_refused(monkeypatch):
    monkeypatch.setenv("BIMODE_PASS_ENV", "OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", "")
    with pytest.raises(UsageError, match=r"OPENAI_API_KEY .* is empty"):
        make_agent(Player(agent="command", command="echo"), Experiment())


@pytest.mark.parametrize(
    ("options", "is_known"),
    [
        ({}, True),
        ({"pass_env": ["OPENAI_API_KEY"]}, False),
        ({"pass_env": ["OPENAI_API_KEY"], "reports_usage": True}, True),
    ],
)
def test_a_programs_cost_is_known_unless_it_can_go_round_the_proxy_and_reports_nothing(options, is_known):
    player = Player(agent="command", command="true", model="gpt-5.5", options=options)
    assert make_agent(player, Experiment()).has_known_cost() is is_known


@pytest.mark.slow
def test_an_agent_that_only_calls_openais_client_is_measured_in_full():
    with ModelServer(solving("mortgage", 1, MODES["heredoc"]), delay_s=0.2) as server:
        episode = run_episode(program(shlex.join(OWN_SHELL), server), "heredoc", "mortgage")
    assert (episode.success, episode.rounds, episode.flags) == (1, 3, ["own-tools"])
    assert counts(episode, server) == server.counts() and episode.cost_usd > 0
    assert [call.output for call in episode.calls] == [
        m["content"] for m in server.seen[-1].body["messages"][2::2]
    ]
    asked = [ORIGIN.sub("http://127.0.0.1:<port>", seen.calls[0][1]["command"]) for seen in server.seen[:-1]]
    assert [call.arguments["command"] for call in episode.calls] == asked
    assert episode.model_s >= 4 * 0.2 and episode.tool_s >= episode.exec_s > 0


@pytest.mark.slow
def test_a_records_size_grows_with_new_content_and_not_with_what_is_sent_again():
    def size(calls):
        replies = [shell(f"seq {n}000 {n}999") for n in range(1, calls + 1)]
        with ModelServer(in_turn(*replies, "42")) as server:
            episode = run_episode(program(shlex.join(OWN_SHELL), server))
        return len(episode.model_dump_json(exclude={"screenshot"})), episode.request_bytes

    (stored, sent), (stored_later, sent_later) = size(10), size(40)
    assert sent_later > 12 * sent and stored_later < 5 * stored


@pytest.mark.slow
def test_a_request_that_is_also_written_to_the_usage_file_counts_once():
    ours, other = (
        {"input_tokens": 5, "output_tokens": 5},
        {"input_tokens": 7, "output_tokens": 0, "model": "o"},
    )
    command = (
        f"{shlex.join([sys.executable, str(ROOT / 'examples/agent/agent.py')])}; {reporting(ours, other)}"
    )
    with ModelServer(in_turn("42")) as server:
        episode = run_episode(
            program(shlex.join(["sh", "-c", command]), server), allow_read=["examples/agent"]
        )
    assert (episode.model_calls, episode.input_tokens) == (2, server.seen[0].input_tokens + 7)


@pytest.mark.slow
def test_the_example_lives_through_a_rate_limit_and_never_holds_the_key(monkeypatch):
    monkeypatch.setattr(upstream, "BACKOFF_S", (0,))
    with ModelServer(in_turn(Failure(429), "42")) as server:
        assert run_episode(program(BY_HTTP, server)).success == 1
        shown = run_episode(program("sh -c 'env | grep _KEY= | rev'", server))  # Reversed, so not redacted.
    assert server.seen[0].headers["authorization"] == f"Bearer {DUMMY_KEY}"
    assert "OPENAI_API_KEY"[::-1] in shown.answer and DUMMY_KEY[::-1] not in shown.answer


@pytest.mark.slow
def test_the_record_names_the_model_that_was_really_asked(capsys):
    with ModelServer(in_turn("42")) as server:
        episode = run_episode(program(shlex.join(OWN_SHELL), server) | {"model": "openai:gpt-6.2-sol"})
    assert episode.model == "gpt-5.5" and "the agent asks for gpt-5.5" in capsys.readouterr().err
