"""An agent that bimode does not start plays an episode, one command a call."""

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
from tests.runtime.processes import wait_until

pytestmark = pytest.mark.slow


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
