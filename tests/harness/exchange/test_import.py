"""Reading Codex's and Claude Code's logs. The logs here are made up, in the shapes of real ones."""

import json
import subprocess

import pytest

from bimode.harness.errors import UsageError
from bimode.harness.exchange.importer import import_logs, read_log, to_episode
from bimode.harness.models.prices import Prices
from bimode.harness.record import Key

KEY = Key("task", None, 1, "repl")


def rollout(*events):
    events = [("turn_context", {"model": "gpt-5.5"}), *events, ("event_msg", {"type": "task_complete"})]
    lines = [
        {"timestamp": f"2026-01-01T00:00:{second:02}Z", "type": kind, "payload": payload}
        for second, (kind, payload) in enumerate(events)
    ]
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)


def single(tokens):
    return "token_usage_record", {"usage": {"input_tokens": tokens, "output_tokens": 0}}


def total(tokens):
    used = {"input_tokens": tokens, "output_tokens": 0}
    return "event_msg", {"type": "token_count", "info": {"total_token_usage": used}}


def stream(*events):
    return "".join(json.dumps(event | {"session_id": "s"}) + "\n" for event in events)


def message(identifier, *content):
    used = {
        "input_tokens": 9,
        "cache_read_input_tokens": 100,
        "cache_creation_input_tokens": 1,
        "output_tokens": 1,
    }
    return {
        "type": "assistant",
        "message": {"id": identifier, "model": "m", "content": content, "usage": used},
    }


def imported(tmp_path, text, encoding="utf-8"):
    (tmp_path / "log.jsonl").write_bytes(text.encode(encoding))
    return to_episode(tmp_path / "log.jsonl", KEY, Prices({}))


@pytest.mark.parametrize(
    "events",
    [
        [single(100), single(200), single(300)],
        [total(100), total(300), total(300), total(600)],
        [single(100), total(100), single(200), total(300), single(300), total(600)],
    ],
    ids=["singly", "cumulatively", "both"],
)
def test_requests_add_up_once_however_they_are_reported(tmp_path, events):
    episode = imported(tmp_path, rollout(*events))
    assert (episode.tokens, episode.model_calls) == (600, 3)
    assert (episode.source, episode.rounds, episode.success) == ("imported", None, None)


@pytest.mark.parametrize(
    ("name", "given", "control"),
    [
        ("exec_command", {"cmd": "bimode-browser repl", "tty": True}, True),
        ("exec_command", {"cmd": "bimode-browser python <<EOF\n1\nEOF"}, False),
        ("write_stdin", {"chars": ""}, True),
        ("write_stdin", {"chars": "\x03"}, True),
        ("write_stdin", {"chars": "1 + 1\n"}, False),
        ("exec", 'text(await tools.write_stdin({session_id: 1, chars: ""}))', True),
        ("exec", 'text(await tools.write_stdin({session_id: 1, chars: "exit()\\n"}))', True),
        ("exec", 'text(await tools.write_stdin({session_id: 1, chars: "1\\n"}))', False),
        ("exec", "text(await tools.write_stdin({session_id: 1, chars}))", False),
    ],
)
def test_starts_polls_and_interrupts_are_control_calls(name, given, control):
    call = {"type": "custom_tool_call", "input": given}
    if name != "exec":
        call = {"type": "function_call", "arguments": json.dumps(given)}
    log = read_log(rollout(("response_item", call | {"name": name, "call_id": "c"})), "log")
    assert [each.control for each in log.calls] == [control]


def test_a_message_in_several_events_is_one_request(tmp_path):
    use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "ls"}}
    result = {
        "type": "user",
        "message": {"content": [{"type": "tool_result", "tool_use_id": "t", "content": "a"}]},
    }
    end = {"type": "result", "result": "42", "usage": {"output_tokens": 70}, "total_cost_usd": 0.5}
    text = stream(message("1", {"type": "text", "text": "Hm."}), message("1", use), result, message("2"), end)
    episode = imported(tmp_path, text)
    assert (episode.model_calls, episode.input_tokens, episode.output_tokens, episode.cost_usd) == (
        2,
        220,
        70,
        0.5,
    )
    assert [(call.said, call.output) for call in episode.calls] == [("Hm.", "a")]


def test_a_log_that_was_cut_off_is_interrupted_and_its_output_unknown(tmp_path):
    episode = imported(tmp_path, stream(message("1")) + '{"type": "assis')
    assert (episode.error_kind, episode.model_calls, episode.output_tokens) == ("interrupted", 1, None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_saved_on_windows_reads_the_same(tmp_path, encoding):
    said = {"type": "message", "role": "assistant", "content": [{"text": "住所\u2028"}]}
    text = rollout(("response_item", said), single(5))
    assert imported(tmp_path, text.replace("\n", "\r\n"), encoding) == imported(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "neither"),
        ('{"type": "thread.started"}\n', "hides writes"),
        (rollout(single(1)) + "oops\n", ":4: not JSON"),
        (rollout(("token_usage_record", {"usage": {}})), ":2: cannot read"),
        (stream(message("1"), {"type": "result", "total_cost_usd": "n/a"}), ":2: total_cost_usd"),
        (rollout(), "no model request"),
    ],
)
def test_a_bad_log_is_named_and_nothing_is_added(tmp_path, text, problem):
    (tmp_path / "good").write_text(rollout(single(1)))
    (tmp_path / "bad").write_text(text)
    with pytest.raises(UsageError, match=problem):
        import_logs([tmp_path / "good", tmp_path / "bad"], KEY, tmp_path / "run", Prices({}))
    assert not (tmp_path / "run").exists()


def test_each_new_log_is_the_next_repeat_and_none_is_added_twice(tmp_path):
    paths = [tmp_path / name for name in "abc"]
    for tokens, path in enumerate(paths, 1):
        path.write_text(rollout(single(tokens)))
    import_logs(paths[:2], KEY, tmp_path / "run", Prices({}))
    added = import_logs(paths, KEY, tmp_path / "run", Prices({}), passed=True)
    assert [(episode.repeat, episode.tokens, episode.success) for episode in added] == [(3, 3, 1)]


def test_a_real_claude_code_log_imports_with_the_right_figures(outside_data, tmp_path):
    log = outside_data / "claude-code-stream.jsonl"
    subprocess.run(
        ["bimode", "import", log, "--task", "t", "--arm", "heredoc", "--out", tmp_path], check=True
    )
    (path,) = (tmp_path / "episodes").iterdir()
    episode = json.loads(path.read_text())
    names = ("model_calls", "tool_calls", "cached_tokens", "input_tokens", "output_tokens")
    assert [episode[name] for name in names] == [28, 27, 806_021, 34 + 29_893 + 806_021, 6241]
    assert (tmp_path / "episodes.csv").is_file()
