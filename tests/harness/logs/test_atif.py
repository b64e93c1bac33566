"""Export episodes to ATIF, check them with Harbor's validator, and import them again."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bimode.harness.episode.counting import count
from bimode.harness.logs.atif import trajectory
from bimode.harness.logs.importer import import_logs
from bimode.harness.providers.prices import Prices
from bimode.harness.record import Call, Episode, Key, Manifest, Usage
from bimode.harness.scheduler.replay_schedule import BUNDLED
from bimode.harness.storage.folder import RunFolder


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    run = RunFolder(tmp_path_factory.mktemp("run"))
    run.write_manifest(Manifest(created="2026-01-01T00:00:00+00:00"))
    requests = [Usage(input_tokens=n, cached_tokens=n // 2, output_tokens=1) for n in (100, 200, 300)]
    for name, parts in {
        "live": {
            "requests": requests,
            "calls": [Call(tool="shell", request=n) for n in (0, 0, 1)],
            "answer": "42",
        },
        "scripted": {"calls": [Call(tool="shell"), Call(tool="shell")], "answer": "42"},
        "broken": {"status": "error"},
    }.items():
        episode = Episode(task=name, arm="repl", agent="llm", source="live", brief="Say 42.", **parts)
        count(episode)
        run.write_episode(episode)
    subprocess.run(["bimode", "export", run.path, "--format", "atif"], check=True)
    return {path.name.partition("_")[0]: path for path in (run.path / "atif").iterdir()}


def test_each_request_is_a_step_with_its_calls_and_usage(exported):
    trajectory = json.loads(exported["live"].read_text())
    brief, *steps = trajectory["steps"]
    assert (brief["step_id"], brief["source"], brief["message"]) == (1, "user", "Say 42.")
    shape = [
        (step["step_id"], len(step.get("tool_calls", [])), step["metrics"]["prompt_tokens"]) for step in steps
    ]
    assert shape == [(2, 2, 100), (3, 1, 200), (4, 0, 300)]
    assert (steps[-1]["message"], trajectory["final_metrics"]["total_prompt_tokens"]) == ("42", 600)


def test_estimated_tokens_are_not_passed_off_as_usage(exported):
    assert json.loads(exported["scripted"].read_text())["final_metrics"] == {"total_steps": 4}


@pytest.mark.parametrize("name", ["live", "scripted", "broken"])
def test_harbors_validator_accepts_it(exported, name):
    """The Makefile installs Harbor into a folder of its own, without its many dependencies."""
    validator = [sys.executable, "-m", "harbor.utils.trajectory_validator", exported[name]]
    subprocess.run(validator, env=os.environ | {"PYTHONPATH": str(Path(sys.prefix, "harbor"))}, check=True)


def test_an_export_imports_as_the_same_episodes(exported, tmp_path):
    originals = list(RunFolder(exported["live"].parents[1]).episodes(pytest.fail))
    originals += RunFolder(BUNDLED / "stateful").episodes(pytest.fail)
    paths = [tmp_path / f"{index}.json" for index in range(len(originals))]
    for path, episode in zip(paths, originals, strict=True):
        path.write_text(json.dumps(trajectory(episode, "1")))
    added = import_logs(paths * 2, Key("", None, 1, ""), tmp_path / "run", Prices({}))
    assert added == [episode.model_copy(update={"screenshot": None}) for episode in originals]
