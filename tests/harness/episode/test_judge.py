"""The rubric judge, on a local task in Odysseys' format."""

import json
import re

import pytest

from bimode.harness.episode.judge import Judge, evidence
from bimode.harness.experiment import Experiment
from bimode.harness.experiment.settings import JudgeSettings, Price
from bimode.harness.record import Call, Episode, Round
from bimode.modes.registry import MODES
from bimode.tasks.odysseys import load_odysseys
from tests.harness.agents.model_server import Failure, ModelServer, Reply, in_turn
from tests.harness.agents.playing import llm, run_episode

pytestmark = pytest.mark.usefixtures("browser_on_demand")

PRICES = {"judge": Price(input=1_000_000, output=0), "scripted": Price(input=0, output=0)}


@pytest.fixture
def task(serve, tmp_path):
    rubrics = {"R1": {"requirement": "A kettle is found."}, "R2": {"requirement": "A teapot is found."}}
    entry = {
        "task_id": "tea",
        "confirmed_task": "Find a kettle and a teapot.",
        "level": "easy",
        "rubrics": rubrics,
    }
    (tmp_path / "odysseys.json").write_text(
        json.dumps([entry | {"website": serve("<h1>Copper kettle</h1>")}])
    )
    return load_odysseys(tmp_path / "odysseys.json")[0]


def by_the_page(conversation):
    passed = "A kettle is found." in conversation.brief and "Copper kettle" in conversation.brief
    return f"Here it is:\n```json\n{json.dumps({'reason': 'So the page says.', 'passed': passed})}\n```"


@pytest.mark.slow
def test_the_judge_grades_each_rubric_and_cannot_tell_the_arms_apart(task):
    code = [
        f"_ = await browser.open_or_reuse_tab({task.start_url!r}, wait=True)",
        "print(await page.inner_text('h1'))",
    ]
    shown = {}
    for arm, steps in (("heredoc", ["\n".join(code)]), ("repl", code)):
        calls = [[call] for call in MODES[arm].script(steps)]
        with (
            ModelServer(in_turn(*calls, f"Found with the {arm}.")) as model,
            ModelServer(by_the_page) as judge,
        ):
            settings = JudgeSettings(model="judge", base_url=judge.url)
            episode = run_episode(llm(model), arm, task, prices=PRICES)
            Judge(Experiment(judge=settings, prices=PRICES)).grade(episode)
        assert [(c.name, c.passed, c.judged_by) for c in episode.checks] == [
            ("R1", True, "judge"),
            ("R2", False, "judge"),
        ]
        assert (episode.score, episode.success, episode.flags, episode.ungraded) == (0.5, 0, [], None)
        assert episode.judge_cost_usd == judge.counts()["input_tokens"]
        assert (episode.cost_usd, episode.model_calls) == (0, len(model.seen))
        shown[arm] = [seen.body["messages"] for seen in judge.seen]
    assert shown["heredoc"] == shown["repl"]


def test_codexs_headers_and_echo_are_kept_from_the_judge():
    output = "Wall time: 0.25 seconds\nProcess running with session ID 5\nOutput:\n>>> 6 * 7\r\n42\r\n>>> "
    episode = Episode(task="t", arm="repl", agent="codex", source="live", journal=[Round(code="6 * 7\n")])
    episode.calls = [Call(tool="write_stdin", output=output)]
    assert json.loads(evidence(episode, "Multiply."))["output"] == "42"


@pytest.mark.slow
def test_without_a_judge_an_episode_is_unscored(task):
    with ModelServer(in_turn("Done.")) as model:
        episode = run_episode(llm(model), task=task)
    assert (episode.status, episode.success, episode.score, episode.flags) == (
        "done",
        None,
        None,
        ["unjudged", "no-rounds"],
    )


@pytest.mark.parametrize(
    ("trouble", "requests"),
    [('{"passed": "maybe"}', 2), (Failure(400, "prompt is too long"), 1), (Failure(401), 1)],
)
@pytest.mark.parametrize(
    ("reply", "status", "success"), [("Done.", "done", None), (Reply(ending="length"), "limit", 0)]
)
@pytest.mark.slow
def test_a_rubric_without_a_grade_is_left_for_later_and_the_episode_is_kept(
    task, trouble, requests, reply, status, success
):
    passed = '{"passed": true}'
    with ModelServer(in_turn(reply)) as model, ModelServer(in_turn(*[trouble] * requests, passed)) as server:
        episode = run_episode(llm(model), task=task)
        judge = Judge(Experiment(judge=JudgeSettings(model="anthropic:judge", base_url=server.url)))
        judge.grade(episode)
        assert (episode.status, episode.success, [check.name for check in episode.checks]) == (
            status,
            success,
            ["R2"],
        )
        assert re.search("no grade for R1", episode.ungraded.reason)
        judge.grade(episode)
    assert (episode.success, episode.ungraded, len(model.seen)) == (int(status == "done"), None, 1)
    (shown, question), (again, other) = (seen.body["messages"][0]["content"] for seen in server.seen[-2:])
    assert shown == again and "cache_control" in shown and question != other
