"""The documented recipe with the real Claude Code, against a scripted model.

BIMODE_TEST_CLAUDE names the program: `npm install @anthropic-ai/claude-code`.
"""

import os
import re
from pathlib import Path

import pytest

from bimode.harness.errors import BimodeError
from bimode.harness.experiment.settings import Budget
from bimode.modes.registry import MODES
from tests.harness.agents.model_server import Failure, ModelServer, in_turn, solving
from tests.harness.agents.playing import counts, run_episode

pytestmark = pytest.mark.skipif(
    not os.environ.get("BIMODE_TEST_CLAUDE"), reason="BIMODE_TEST_CLAUDE is not set"
)
RECIPE = re.search(r"'claude (-p .*?)'", (Path(__file__).parents[3] / "docs/agents.md").read_text(), re.S)[1]
QUIET = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")


@pytest.fixture
def claude(monkeypatch):
    def player(server, recipe=RECIPE):
        given = {"ANTHROPIC_BASE_URL": server.url.removesuffix("/v1"), **dict.fromkeys(QUIET, "1")}
        for name, value in given.items():
            monkeypatch.setenv(name, value)
        return {
            "agent": "command",
            "model": "claude-sonnet-4-6",
            "command": f"{os.environ['BIMODE_TEST_CLAUDE']} {recipe}",
            "options": {"pass_env": ["ANTHROPIC_API_KEY", *given]},
        }

    return player


@pytest.mark.parametrize("arm", ["heredoc", "repl"])
@pytest.mark.slow
def test_it_finishes_a_core_task_with_the_counts_that_the_server_saw(claude, arm):
    with ModelServer(solving("mortgage", 1, MODES[arm], "mcp__bimode__")) as server:
        episode = run_episode(claude(server), arm, "mortgage")
    assert (episode.status, episode.success, episode.rounds, episode.flags) == ("done", 1, 3, []), (
        episode.answer
    )
    assert counts(episode, server) == server.counts() and episode.cost_usd > 0
    assert {seen.model for seen in server.seen} == {"claude-sonnet-4-6"}


@pytest.mark.slow
def test_a_budget_stops_it_while_it_runs_and_its_usage_is_kept(claude):
    with ModelServer(in_turn([("mcp__bimode__shell", {"command": "sleep 0.5"})])) as server:
        episode = run_episode(claude(server), budget=Budget(model_calls=2))
    assert (episode.status, episode.reason) == ("limit", "model_calls reached 2")
    assert (episode.model_calls, episode.output_tokens) == (3, server.counts()["output_tokens"])


@pytest.mark.parametrize(
    ("reply", "recipe", "cause"),
    [
        ("42", RECIPE.replace("--model {model}", ""), "the agent's log shows"),
        (Failure(401, "invalid x-api-key", "authentication_error"), RECIPE, "answers 401"),
    ],
)
@pytest.mark.slow
def test_another_model_or_a_wrong_key_stops_the_run(claude, reply, recipe, cause):
    with ModelServer(in_turn(reply)) as server, pytest.raises(BimodeError, match=cause):
        run_episode(claude(server, recipe))
