"""A model that bimode does not call plays an episode, one command a turn. A script stands in for it."""

import json
import re
import subprocess
from pathlib import Path

import psutil
import pytest

from bimode.harness.storage.folder import RunFolder
from bimode.modes.registry import MODES
from bimode.modes.tools.tool import last_printed
from bimode.tasks.suites import load_suite, select
from tests.harness.agents.model_server import reference_steps
from tests.programs import needs
from tests.runtime.processes import wait_until

pytestmark = pytest.mark.slow
ANSWER = re.compile(r'\{"monthly_payment": \d+\}')


def episode(*words, text=""):
    return subprocess.run(["bimode", "episode", *map(str, words)], input=text, capture_output=True, text=True)


def start(arm, out, *flags):
    brief = episode("start", "--task", "mortgage", "--arm", arm, "--model", "m", "--out", out, *flags).stdout
    return re.search(r"episode call (\w+)", brief)[1], re.search(r"http://127.0.0.1:\d+", brief)[0]


def stored(out):
    return {each.arm: each for each in RunFolder(out).episodes(on_damage=print)}


def test_two_episodes_run_at_once_and_are_graded_and_cleared_away(tmp_path):
    opened = {arm: start(arm, tmp_path) for arm in ("heredoc", "repl")}
    (task,) = select(load_suite("core"), ["mortgage"])
    with task.setup(1) as twin:
        steps = twin.solutions["python"]
    for arm, (name, origin) in opened.items():
        scratch = episode("call", name, "shell", '{"command": "pwd"}').stdout.strip()
        assert Path.cwd() not in Path(scratch).parents
        assert "not valid JSON" in episode("call", name, "shell", "{oops").stdout
        for tool, arguments in MODES[arm].script([step.replace(twin.origin, origin) for step in steps]):
            output = episode("call", name, tool, text=json.dumps(arguments)).stdout
        episode("answer", name, text=last_printed(output))
        assert not Path(scratch).exists()
        assert "No episode" in episode("call", name, "shell", "{}").stderr
    for arm, record in stored(tmp_path).items():
        starts = int(arm == "repl")
        assert (record.success, record.source, record.flags) == (1, "live", ["relayed"])
        assert (record.rounds, record.control_calls) == (len(steps), starts)
        assert record.tool_calls == len(steps) + 2 + starts
        assert (record.token_source, record.cost_usd, record.model_calls) == ("estimated", None, None)
        assert record.calls[0].output == "<scratch>\n"
        assert opened[arm][1] not in record.model_dump_json()
    assert len(stored(tmp_path)) == 2


def test_an_abandoned_episode_is_a_failure_and_leaves_nothing_running(tmp_path):
    name, _ = start("heredoc", tmp_path, "--idle", 5)
    episode("call", name, "shell", '{"command": "sleep 999 &"}')
    (host,) = (each for each in psutil.process_iter(["cmdline"]) if name in (each.info["cmdline"] or ()))
    processes = host.children(recursive=True)
    assert {"sleep", "python"} <= {each.name().rstrip("0123456789.") for each in processes}
    wait_until(lambda: stored(tmp_path))
    assert (stored(tmp_path)["heredoc"].status, stored(tmp_path)["heredoc"].success) == ("limit", 0)
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in processes))


def test_a_planned_study_takes_only_its_own_episodes(tmp_path):
    episode("plan", "--seeds", "1-2", "--model", "m", "--out", tmp_path)
    order = episode("plan", "--arms", "repl-batched", "--model", "m", "--out", tmp_path).stdout.splitlines()
    assert len(set(order)) == len(RunFolder(tmp_path).manifest().plan) == 4 * (2 * 2 + 1)
    hold = ["start", "--task", "flight", "--out", tmp_path, "--hold"]
    assert "no such episode" in episode(*hold, "--model", "m", "--seed", 3).stderr
    assert "no such episode" in episode(*hold, "--model", "other").stderr
    name = episode(*hold, "--model", "m").stdout.strip()
    assert "has not begun" in episode("call", name, "shell", "{}").stderr
    assert episode("abandon", name).returncode == 0


def test_an_experiment_files_own_arm_is_relayed_and_its_image_is_a_path(tmp_path):
    (config := tmp_path / "x.toml").write_text(
        'agent = "llm"\ntasks = "mortgage"\nout = "run"\nbaseline = "code-tool"\n'
        '[arms.mine]\nparent = "code-tool"\ninstructions = "Be brief."'
    )
    assert sorted(episode("plan", config).stdout.splitlines()) == ["mortgage 1 code-tool", "mortgage 1 mine"]
    brief = episode("start", config, "--task", "mortgage", "--arm", "mine").stdout
    name = re.search(r"episode call (\w+)", brief)[1]
    said = episode("call", name, "run_code", '{"code": "await browser.show(await page.screenshot())"}').stdout
    assert "Be brief." in brief and Path(said.split()[-1]).read_bytes().startswith(b"\x89PNG")
    episode("answer", name, "none")
    assert (stored(tmp_path / "run")["mine"].rounds, len(stored(tmp_path / "run")["mine"].images)) == (1, 1)


def start_program(arm, out, *flags):
    """The episode's id, and the program's first request."""
    started = episode("start", "--task", "mortgage", "--arm", arm, "--model", "m", "--out", out, *flags)
    assert started.returncode == 0, started.stderr
    return re.search(r"episode call (\w+)", started.stdout)[1], started.stdout


def call(name, tool, **arguments):
    return episode("call", name, tool, text=json.dumps(arguments)).stdout


def test_a_model_plays_through_the_real_codex_and_its_turns_replay_there(study):
    codex = "--agent", "codex", "--configured-as", "gpt-5.5"
    name, first = start_program("heredoc", study.out, *codex)
    assert "You are Codex" in first and '"name": "exec_command"' in first
    for _, given in MODES["heredoc"].script(reference_steps("mortgage", 1, first)):
        shown = call(name, "exec_command", cmd=given["command"], yield_time_ms=30_000)
    assert "You are Codex" not in shown and episode("show", name).stdout == shown
    episode("answer", name, ANSWER.search(shown)[0])

    name, first = start_program("repl", study.out, *codex)
    shown = call(name, "exec_command", cmd="bimode-browser repl", tty=True, yield_time_ms=5000)
    terminal, code = int(re.search(r"session ID (\d+)", shown)[1]), reference_steps("mortgage", 1, first)
    shown = call(name, "write_stdin", session_id=terminal, chars="\n".join(code) + "\n", yield_time_ms=15_000)
    episode("answer", name, ANSWER.search(shown)[0])

    live = stored(study.out)
    for arm, calls in (("heredoc", 3), ("repl", 2)):
        played = live[arm]
        assert (played.success, played.tool_calls, played.model_calls) == (1, calls, calls + 1)
        assert (played.agent, played.model, played.flags) == ("codex", "m", ["relayed", "own-tools"])
        assert (played.cost_usd, played.token_source) == (None, "estimated")
        assert played.request_bytes > played.model_calls * len(first) / 2

    # As if the site had since changed what the second call prints.
    (path,) = study.out.glob("episodes/*_heredoc.json")
    recording = json.loads(path.read_text())
    recording["calls"][1]["output"] += "An older line."
    path.write_text(json.dumps(recording))

    study.run("--from", "run", "--out", "again")
    assert "only configured as gpt-5.5" in (study.folder / "again" / "summary.md").read_text()
    replayed = stored(study.folder / "again")
    for arm, again in replayed.items():
        assert (again.source, again.success, again.rounds) == ("replayed", 1, live[arm].rounds)
        assert [each.tool for each in again.calls] == [each.tool for each in live[arm].calls]
        assert again.request_bytes == pytest.approx(live[arm].request_bytes, rel=0.02)
    assert replayed["repl"].wait_s > 5  # Codex's timers ran again.
    assert [(each.call, each.recorded) for each in replayed["heredoc"].divergences] == [(1, "An older line.")]


@pytest.mark.parametrize(
    ("agent", "model", "tool"),
    [
        pytest.param("claude-code", "claude-sonnet-4-6", "Bash", marks=needs("claude")),
        pytest.param("gemini", "gemini-3.8-flash", "run_shell_command", marks=needs("gemini")),
        pytest.param("pi", "qwen3", "bash", marks=needs("pi")),
    ],
)
def test_a_model_makes_several_calls_in_one_turn_through_a_program_of_any_api(agent, model, tool, tmp_path):
    name, _ = start_program("heredoc", tmp_path, "--agent", agent, "--configured-as", model)
    assert "Cannot read the reply" in episode("reply", name, '{"cals": []}').stderr
    calls = [{"tool": tool, "arguments": {"command": f"expr {n} '*' 111"}} for n in (2, 3)]
    shown = episode("reply", name, json.dumps({"said": "Two sums.", "calls": calls})).stdout
    assert "222" in shown and "333" in shown
    episode("answer", name, "none")
    played = stored(tmp_path)["heredoc"]
    assert (played.answer, played.model_calls, played.tool_calls) == ("none", 2, 2)
    assert [(each.said, each.request) for each in played.calls] == [("Two sums.", 0), ("", 0)]
