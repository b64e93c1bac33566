"""`bimode gate`, and the script of the shipped workflow, in a git repository and against a scripted model."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from bimode.harness.storage.folder import RunFolder
from tests.harness.agents.model_server import ModelServer

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "examples"
SUITE = """
[[tasks]]
name = "say"
seeded = true
prompt = "Say ok, for the {seed}th time."
start_url = "http://127.0.0.1/never-opened"
checks = [{ answer = "ok" }]
"""
ASKED = '"content": sys.stdin.read()'


class Repository:
    """The shipped files as a user would copy them, with a suite and a model that cost nothing."""

    def __init__(self, folder, server):
        self.folder, self.server, self.run = folder, server, folder / "bimode-gate" / "run"
        self.agent, self.summary = folder / "agent" / "agent.py", folder / "summary.md"
        shutil.copytree(EXAMPLES / "agent", self.agent.parent)
        shutil.copy(EXAMPLES / "ci" / "gate.sh", folder)
        (folder / "suite.toml").write_text(SUITE)
        prices = "prices.scripted = { input = 100, output = 1 }"
        ours = f'suite = "suite.toml"\nbase_url = "{server.url}"\n{prices}'
        experiment = (EXAMPLES / "ci" / "gate.toml").read_text().replace('suite = "core"', ours)
        (folder / "gate.toml").write_text(
            experiment.replace("openai:gpt-5.5", "scripted").replace("1-5", "1-16")
        )
        self.git("init")
        self.commit()

    def git(self, *words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.run(
            command, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, prompt=None):
        if prompt:
            assert ASKED in self.agent.read_text()
            self.agent.write_text(self.agent.read_text().replace(ASKED, f"{ASKED} + {prompt}"))
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "A change")

    def call(self, *words, status):
        env = os.environ | {"GITHUB_STEP_SUMMARY": str(self.summary)}
        done = subprocess.run(words, cwd=self.folder, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def script(self, *flags, status):
        return self.call("sh", "gate.sh", "HEAD^1", *flags, status=status)

    def again(self, *flags, status):
        words = "bimode gate gate.toml --base-arm base --new-arm new --min-success 0.9 --out bimode-gate/run"
        return self.call(*words.split(), *flags, status=status)

    def played(self):
        return len(list(self.run.glob("episodes/*.json")))


@pytest.fixture
def repository(tmp_path):
    chance = random.Random(0)

    def policy(conversation):
        if conversation.outputs:
            return "no" if "Give up" in conversation.brief else "ok"
        return [("shell", {"command": f"echo 1 | bimode-browser python # {'.' * chance.randrange(200)}"})]

    with ModelServer(policy) as server:
        yield Repository(tmp_path, server)


def test_a_dearer_prompt_fails_at_the_first_stage_and_is_no_confound(repository):
    repository.commit("' Take care.' * 300")
    assert "Regression: new against base." in repository.script(status=1)
    assert repository.played() == 16
    summary = repository.summary.read_text()
    assert summary.startswith("## bimode gate: regression") and "16 of at most 32 episodes" in summary
    assert "onfounded" not in (repository.run / "summary.md").read_text()
    assert (repository.run / "report.html").exists()
    assert RunFolder(repository.run).manifest().commit == repository.git("rev-parse", "HEAD")


def test_an_unchanged_agent_stopped_by_the_cap_resumes_passes_and_is_not_bought_again(repository):
    repository.commit()
    assert "a higher --max-cost" in repository.script("--max-cost", "1", status=0)
    assert 0 < repository.played() < 16 and "cannot tell" in repository.summary.read_text()
    assert "gate.margin was 0.25" in repository.again("--margin", "0.5", status=2)
    assert "Pass: new against base." in repository.again("--jobs", "2", status=0)
    assert (repository.played(), len(repository.server.seen)) == (16, 32)
    repository.again("--markdown", status=0)
    assert len(repository.server.seen) == 32
    assert json.loads((repository.run / "gate.json").read_text())["outcome"] == "pass"


def test_an_agent_that_fails_its_tasks_is_red_even_where_the_cap_cuts_it_short(repository):
    repository.commit("' Give up.'")
    assert "under the minimum of 90%" in repository.script("--max-cost", "1", status=1)


def test_the_workflow_passes_actionlint_and_runs_the_script():
    workflow = EXAMPLES / "ci" / "gate.yml"
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "sh gate.sh HEAD^1" in workflow.read_text()
