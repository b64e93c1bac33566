"""Reading Codex's and Claude Code's logs. The logs here are made up, in the shapes of real ones."""

import json
import subprocess

import pytest

from bimode.base.errors import UsageError
from bimode.harness import load
from bimode.harness.logs.importer import import_logs, read_episodes, read_log
from bimode.harness.providers.prices import Prices
from bimode.harness.record import Key
from bimode.harness.storage.folder import RunFolder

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


def nested(depth):
    return '{"a": ' * depth + "1" + "}" * depth


def deep_call(depth):
    return "response_item", {"type": "function_call", "name": "x", "arguments": nested(depth), "call_id": "c"}


def imported(tmp_path, text, encoding="utf-8"):
    (tmp_path / "log.jsonl").write_bytes(text.encode(encoding))
    [(_, episode)] = read_episodes([tmp_path / "log.jsonl"], KEY, Prices({}))
    return episode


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
        (rollout(("token_usage_record", {"usage": {}})), ":2: payload.usage.input_tokens: is missing"),
        (
            rollout(("response_item", {"type": "message", "role": "user", "content": 7})),
            ":2: payload.content",
        ),
        (stream({"type": "assistant", "message": "hi"}), ":1: message: must be a table"),
        (stream(message("1", {"type": "tool_use", "id": "t"})), r":1: message.content\[1\].name"),
        ('{"agent": {"name": "a"}, "steps": [{"message": ""}]}', r"bad: steps\[1\].source"),
        (stream(message("1"), {"type": "result", "total_cost_usd": "n/a"}), ":2: total_cost_usd"),
        (rollout(), "no model request"),
        pytest.param(rollout(single(1)) + nested(400) + "\n", ":4: nested more than 100", id="deep line"),
        pytest.param(rollout(single(1)) + nested(9000), ":4: nested more than 100", id="deep last line"),
        pytest.param(f'{{"steps": {nested(400)}}}', "bad: nested more than 100", id="deep ATIF"),
        pytest.param(rollout(deep_call(400)), "arguments are nested more than 100", id="deep arguments"),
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
    import_logs(paths[:2], KEY, tmp_path / "run", Prices({}), passed=False)
    added = import_logs(paths, KEY, tmp_path / "run", Prices({}), passed=True)
    assert [(episode.repeat, episode.tokens, episode.success) for episode in added] == [(3, 3, 1)]


def test_a_log_that_was_stored_without_its_tool_errors_is_not_added_again(tmp_path):
    use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "ls"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "No such file", "is_error": True}
    events = message("1", use), {"type": "user", "message": {"content": [result]}}, message("2")
    (tmp_path / "log").write_text(stream(*events, {"type": "result", "result": "42"}))
    [episode] = import_logs([tmp_path / "log"], KEY, tmp_path / "run", Prices({}))
    assert episode.calls[0].is_error
    episode.calls[0].is_error = False
    RunFolder(tmp_path / "run").episode_path(episode.key).write_text(episode.model_dump_json())
    assert import_logs([tmp_path / "log"], KEY, tmp_path / "run", Prices({})) == []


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


def timed(*events):
    return "".join(
        json.dumps({"timestamp": f"2026-01-01T00:00:{second:06.3f}Z", "type": kind, "payload": payload})
        + "\n"
        for second, (kind, payload) in events
    )


def spoke(role, text, **more):
    return "response_item", {"type": "message", "role": role, "content": [{"text": text}], **more}


CALL = "response_item", {"type": "function_call", "name": "shell", "arguments": "{}", "call_id": "c"}
OUTPUT = "response_item", {"type": "function_call_output", "call_id": "c", "output": "ok"}
FIRST_TURN = [spoke("user", "Go."), CALL, OUTPUT, total(100), spoke("assistant", "41"), total(300)]
NEXT_TURN = [spoke("user", "Again."), total(300), spoke("assistant", "42"), total(700)]


def test_commentary_is_never_the_answer():
    final, aside = (
        spoke("assistant", "42", phase="final_answer"),
        spoke("assistant", "Hm.", phase="commentary"),
    )
    assert read_log(rollout(aside, final, aside), "log").answer == "42"
    assert read_log(rollout(aside), "log").answer is None


def test_a_rollout_from_before_turns_were_marked_is_scored_if_it_ends_in_a_reply(tmp_path):
    episode = imported(tmp_path, timed(*enumerate(FIRST_TURN), *enumerate(NEXT_TURN, 30)))
    assert (episode.status, episode.answer, episode.tokens, episode.time_s) == ("done", "42", 700, 4 + 2)
    assert imported(tmp_path, timed(*enumerate(FIRST_TURN[:4]))).error_kind == "interrupted"


@pytest.mark.parametrize("marked", [False, True])
def test_a_fork_counts_none_of_the_history_that_it_copied(tmp_path, marked):
    def turn(digit, events):
        started = "event_msg", {"type": "task_started", "turn_id": f"0000000{digit}-0000-7000-8000-{0:012}"}
        return [started, *events, ("event_msg", {"type": "task_complete"})] if marked else events

    meta = "session_meta", {"id": f"00000002-0000-7000-8000-{0:012}", "forked_from_id": "parent"}
    copied = [(0, event) for event in [meta, *turn(1, FIRST_TURN)]]
    own = [(0.01 if marked else second, event) for second, event in enumerate(turn(3, NEXT_TURN), 5)]
    episode = imported(tmp_path, timed(*copied, *own))
    assert (episode.tokens, episode.model_calls, episode.tool_calls) == (400, 1, 0)
    assert (episode.status, episode.brief, episode.answer) == ("done", "Again.", "42")


def test_a_session_that_was_resumed_after_its_import_is_still_one_episode(tmp_path):
    log, meta = tmp_path / "log", ("session_meta", {"id": "s"})
    for events in (FIRST_TURN, FIRST_TURN + NEXT_TURN, FIRST_TURN):
        log.write_text(timed(*enumerate([meta, *events])))
        import_logs([log], KEY, tmp_path / "run", Prices({}))
    assert [json.loads(path.read_text())["tokens"] for path in tmp_path.glob("run/episodes/*")] == [700]


def session(*stop_reasons):
    use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {}}
    replies = [message("1", {"type": "text", "text": "Hm."}), message("1", use)]
    replies.append(message("2", {"type": "text", "text": "42 \ud83d"}))
    for reply, reason, tokens in zip(replies, stop_reasons, (1, 30, 5), strict=True):
        reply["message"]["stop_reason"], reply["message"]["usage"]["output_tokens"] = reason, tokens
    prompt, result, leave = (
        {"type": "user", "message": {"content": content}}
        for content in ("Go.", [{"type": "tool_result", "tool_use_id": "t"}], "<command-name>/exit")
    )
    events = [{"type": "summary"}, prompt, *replies[:2], result, replies[2], leave]
    stamps = ({"sessionId": "s", "uuid": str(n), "timestamp": f"2026-01-01T00:00:0{n}Z"} for n in range(7))
    return [json.dumps(event | stamp) + "\n" for event, stamp in zip(events, stamps, strict=True)]


def test_a_saved_claude_code_session_is_imported_with_each_message_once(tmp_path):
    lines = session(None, "tool_use", "end_turn")
    episode = imported(tmp_path, "".join(lines + lines[:4]))
    assert (episode.status, episode.brief, episode.answer) == ("done", "Go.", "42 ?")
    assert (episode.model_calls, episode.tool_calls, episode.input_tokens, episode.output_tokens) == (
        2,
        1,
        220,
        35,
    )
    assert (episode.time_s, episode.tool_s) == (4, 1)
    assert imported(tmp_path, "".join(lines[:5])).error_kind == "interrupted"


def test_output_that_was_saved_while_it_streamed_is_unknown(tmp_path):
    episode = imported(tmp_path, "".join(session(None, None, None)))
    assert (episode.status, episode.input_tokens, episode.output_tokens) == ("done", 220, None)


def test_another_agents_trajectory_gives_its_totals_and_not_its_copied_steps(tmp_path):
    call = {"tool_call_id": "c", "function_name": "bash", "arguments": {}}
    asking = {"source": "agent", "message": "", "tool_calls": [call], "llm_call_count": 2}
    steps = [
        {"source": "user", "message": [{"type": "text", "text": "Go."}]},
        asking | {"is_copied_context": True},
    ]
    steps += [asking, {"source": "agent", "message": "42", "metrics": {"prompt_tokens": 5}}]
    totals = {"total_prompt_tokens": 50, "total_completion_tokens": 7}
    episode = imported(
        tmp_path, json.dumps({"agent": {"name": "a"}, "steps": steps, "final_metrics": totals})
    )
    assert (episode.model_calls, episode.tool_calls, episode.tokens, episode.cost_usd) == (3, 1, 57, None)
    assert (episode.source, episode.brief, episode.answer, episode.time_s) == ("imported", "Go.", "42", None)


def test_a_start_in_another_time_zone_is_stored_in_utc(tmp_path):
    assert (
        imported(tmp_path, rollout(single(1)).replace("Z", "+05:30")).started == "2025-12-31T18:30:00+00:00"
    )


def test_a_log_that_was_killed_and_is_called_failed_is_a_failure(tmp_path):
    killed, passed, run = tmp_path / "killed", tmp_path / "passed", tmp_path / "run"
    killed.write_text(stream(message("1")))
    passed.write_text(stream(message("1"), {"type": "result", "result": "42"}))
    import_logs([killed], KEY, run, Prices({}))
    import_logs([passed], KEY, run, Prices({}), passed=True)
    assert load(run)["status"].tolist() == ["error", "done"]
    import_logs([killed], KEY, run, Prices({}), passed=False)
    assert (load(run)["status"].tolist(), load(run)["success"].mean()) == (["limit", "done"], 0.5)


def test_a_grade_that_cannot_apply_is_not_dropped_in_silence(tmp_path, capsys):
    (tmp_path / "log").write_text(stream(message("1"), {"type": "result", "is_error": True, "result": "529"}))
    [episode] = import_logs([tmp_path / "log"], KEY, tmp_path / "run", Prices({}), passed=False)
    assert episode.success is None and "not scored: 529" in capsys.readouterr().err


def segment(path, tokens, total_tokens, total_usd, following=None):
    step = {"source": "agent", "message": "42", "metrics": {"prompt_tokens": tokens, "completion_tokens": 0}}
    totals = {"total_prompt_tokens": total_tokens, "total_completion_tokens": 0, "total_cost_usd": total_usd}
    parts = {"steps": [step | {"is_copied_context": True}, step], "final_metrics": totals}
    path.write_text(json.dumps({"agent": {"name": "a"}, "continued_trajectory_ref": following} | parts))
    return path


@pytest.mark.parametrize("totals", [(300, 3), (200, 2)], ids=["running totals", "its own totals"])
@pytest.mark.parametrize("given", ["a", "ab", "ba"])
def test_a_trajectory_and_its_continuation_are_one_episode(tmp_path, totals, given):
    files = {"a": segment(tmp_path / "a", 100, 100, 1, "b"), "b": segment(tmp_path / "b", 200, *totals)}
    [episode] = import_logs([files[name] for name in given], KEY, tmp_path / "run", Prices({}))
    assert (episode.status, episode.cost_usd, episode.tokens, episode.model_calls) == ("done", 3, 300, 2)


def test_a_continuation_is_looked_for_only_beside_its_trajectory_and_a_circle_is_refused(tmp_path):
    (tmp_path / "logs").mkdir()
    segment(tmp_path / "b", 200, 300, 3)
    [(_, episode)] = read_episodes([segment(tmp_path / "logs/a", 100, 100, 1, "../b")], KEY, Prices({}))
    assert (episode.error_kind, episode.cost_usd) == ("interrupted", 1)
    with pytest.raises(UsageError, match="continues itself"):
        read_episodes([segment(tmp_path / "a", 100, 100, 1, "a")], KEY, Prices({}))


def test_the_tool_calls_of_an_agent_without_function_calling_are_unknown(tmp_path):
    acting = {"source": "agent", "message": "ls", "observation": {"results": [{"content": "a file"}]}}
    answering = {"source": "agent", "message": "42", "metrics": {"prompt_tokens": 5}}
    for steps, calls in (([acting, answering], None), ([answering], 0)):
        assert imported(tmp_path, json.dumps({"agent": {"name": "a"}, "steps": steps})).tool_calls == calls


def test_an_import_overwrites_no_file_of_the_users(tmp_path):
    (tmp_path / "log").write_text(rollout(single(1)))
    (tmp_path / "episodes.csv").write_text("mine")
    with pytest.raises(UsageError, match=r"has episodes\.csv but no manifest"):
        import_logs([tmp_path / "log"], KEY, tmp_path, Prices({}))
