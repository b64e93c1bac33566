"""`bimode gate`, and the script of the shipped workflow, in a git repository and against a scripted model."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from bimode.base.errors import UsageError
from bimode.harness.storage.folder import RunFolder
from tests.harness import fakes
from tests.harness.agents.model_server import ModelServer
from tests.harness.report.test_commands import bimode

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
QUICK_BIMODE = f"""#!{sys.executable} -P{fakes.IMPORT}
fakes.fake_the_browser(patch)
fakes.play_on_threads(patch)
fakes.skip_figures(patch)
from bimode.harness.cli import main
main()
"""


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
            experiment.replace("openai:gpt-5.6-sol", "scripted").replace("1-5", "1-16")
        )
        self.quick_bimode = folder.with_name(f"{folder.name}-bin") / "bimode"
        """It is found on PATH before the real command."""
        self.quick_bimode.parent.mkdir()
        self.quick_bimode.write_text(QUICK_BIMODE)
        self.quick_bimode.chmod(0o700)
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
        env = os.environ | {"GITHUB_STEP_SUMMARY": str(self.summary), "PIP_NO_INDEX": "1"}
        env["PATH"] = f"{self.quick_bimode.parent}:{env['PATH']}"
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


def test_a_costlier_prompt_fails_at_the_first_stage_and_is_no_confound(repository):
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
    assert "a higher --max-cost" in repository.script("--max-cost", "1", status=3)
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


def test_a_tenfold_rise_that_spends_the_cap_is_a_regression(repository):
    repository.quick_bimode.unlink()  # This gate has real workers and a real browser.
    repository.commit("' Take care.' * 3000")
    assert "Regression" in repository.script("--max-cost", "3", status=1)
    assert repository.played() < 12 and "The cost cap stopped" in repository.summary.read_text()


def test_an_agent_that_crashes_on_import_is_red_and_the_summary_gives_the_cause(repository):
    repository.agent.write_text(f"import no_such_module\n{repository.agent.read_text()}")
    repository.commit()
    repository.script(status=3)
    assert "No module named 'no\\_such\\_module'" in repository.summary.read_text()


def test_each_side_is_set_up_from_its_own_files_and_a_failure_there_reaches_the_summary(repository):
    (repository.folder / "requirements.txt").write_text("--editable ./absent")
    repository.commit()
    repository.script(status=1)
    assert "./absent" in repository.summary.read_text() and not repository.server.seen
    assert not (repository.folder / "bimode-gate/base/requirements.txt").exists()


def test_a_stage_takes_a_seeds_repeats_together(repository):
    experiment = repository.folder / "gate.toml"
    experiment.write_text(experiment.read_text().replace('"1-16"', '"1-16"\nrepeats = 2'))
    repository.commit("' Take care.' * 300")
    assert "Over 8 pairs" in repository.script(status=1)
    assert repository.played() == 32


@pytest.mark.parametrize(
    ("seeded", "repeats", "advice"),
    [("true", 8, 'count as one pair. Try seeds = "1-20"'), ("false", 2, "Try repeats = 20")],
)
def test_a_design_with_too_few_pairs_is_refused_with_advice_that_fits(tmp_path, seeded, repeats, advice):
    (tmp_path / "suite.toml").write_text(SUITE.replace("true", seeded).replace("{seed}", "1"))
    experiment = tmp_path / "gate.toml"
    experiment.write_text(f'suite = "suite.toml"\nagent = "command"\ncommand = "true"\nrepeats = {repeats}')
    with pytest.raises(UsageError, match=advice) as refusal:
        bimode("gate", experiment, "--base-arm", "repl", "--new-arm", "heredoc", "--out", tmp_path / "run")
    assert ("seeds" in str(refusal.value)) == (seeded == "true") and not (tmp_path / "run").exists()


def test_the_workflow_skips_dependabot_and_names_playwrights_own_browser(tmp_path):
    job = yaml.safe_load((EXAMPLES / "ci" / "gate.yml").read_text())["jobs"]["gate"]
    assert "github.actor != 'dependabot[bot]'" in job["if"]
    [step] = [step for step in job["steps"] if step.get("shell") == "python"]
    env = os.environ | {"GITHUB_ENV": str(tmp_path / "env"), "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path)}
    subprocess.run(["python", "-c", step["run"]], env=env, check=True)
    assert (tmp_path / "env").read_text().startswith(f"BIMODE_CHROMIUM={tmp_path}/chromium-")


def test_the_workflow_passes_actionlint_and_runs_the_script():
    workflow = EXAMPLES / "ci" / "gate.yml"
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "sh gate.sh HEAD^1" in workflow.read_text()
