"""The cost cap holds inside an episode, and a resume may add a judge or prices."""

import sys
from pathlib import Path

import pytest

from tests.harness.agents.model_server import ModelServer, in_turn
from tests.harness.agents.playing import shell

pytestmark = pytest.mark.slow
EXAMPLE = Path(__file__).parents[3] / "examples/agent/agent.py"
AGENTS = {
    "llm": 'agent = "llm"',
    "command": f'agent = "command"\ncommand = "{sys.executable} {EXAMPLE}"\noptions.reports_usage = true',
}
PRICE = "prices.scripted = { input = 100, output = 0 }"
BROWSE = shell("echo 1 | bimode-browser python")


def write_study(study, server, *lines):
    head = ['suite = "suite/suite.toml"', 'tasks = "say"', 'out = "run"', 'model = "scripted"']
    (study.folder / "x.toml").write_text("\n".join([*head, f'base_url = "{server.url}"', *lines]))


def costs(server):
    return [seen.input_tokens * 100 / 1e6 for seen in server.seen]


@pytest.mark.parametrize("agent", AGENTS)
def test_no_request_starts_past_the_cap_and_a_higher_one_resumes_the_episode_that_was_cut(study, agent):
    with ModelServer(in_turn(shell("true"))) as server:
        write_study(study, server, AGENTS[agent], PRICE)
        assert "cost cap stopped the run at 0 of 2 episodes" in study.run("x.toml", "--max-cost", 1)
        paid = costs(server)
        assert sum(paid[:-1]) < 1 <= sum(paid)
        (cut,) = study.episodes().values()
        assert (cut.error_kind, cut.success, cut.cost_usd) == ("cost-cap", None, pytest.approx(sum(paid)))
        study.run("x.toml", "--max-cost", 1)
        assert costs(server) == paid
        server.policy = lambda seen: "ok"
        study.run("x.toml", "--max-cost", 2)
    assert [each.success for each in study.episodes().values()] == [1, 1]
    assert [each.error_kind for each in study.attempts()] == ["cost-cap"]


def test_the_cap_counts_every_job(study):
    with ModelServer(lambda seen: "ok" if "page 1." in seen.brief else shell("true")) as server:
        write_study(study, server, AGENTS["llm"], PRICE, 'seeds = "1-3"')
        study.run("x.toml", "--max-cost", 4, "--jobs", 2)
    assert sum(costs(server)[:-2]) < 4 <= sum(costs(server))
    assert sorted(key.seed for key, each in study.episodes().items() if each.error_kind == "cost-cap") == [
        2,
        3,
    ]


def test_the_judge_stops_at_the_cap_too(study):
    suite = study.folder / "suite/suite.toml"
    suite.write_text(
        suite.read_text().replace('{ answer = "ok" }', '{ rubric = "One." }, { rubric = "Two." }')
    )
    with ModelServer(in_turn('{"passed": true}')) as judge:
        with (study.folder / "paid.toml").open("a") as file:
            file.write(f'judge = {{ model = "j", base_url = "{judge.url}" }}\n')
            file.write("prices.j = { input = 3000, output = 0 }")
        words = ("paid.toml", "--seeds", 1, "--arms", "repl", "--max-cost")
        assert "cost cap stopped" in study.run(*words, 1)
        (episode,) = study.episodes().values()
        assert (len(episode.checks), episode.success) == (1, None)
        study.run(*words, 9)
    assert [each.success for each in study.episodes().values()] == [1] and len(study.bought()) == 1


def test_a_resume_that_adds_a_judge_and_prices_grades_and_prices_what_is_stored(study):
    suite = study.folder / "suite/suite.toml"
    suite.write_text(suite.read_text().replace('{ answer = "ok" }', '{ rubric = "It is polite." }'))
    with (
        ModelServer(lambda seen: "ok" if seen.outputs else BROWSE) as server,
        ModelServer(in_turn('{"passed": true}')) as judge,
    ):
        write_study(study, server, AGENTS["llm"])
        said = study.run("x.toml")
        assert "names no judge" in said and "Give one under [prices]" in said
        paid = costs(server)
        write_study(
            study, server, AGENTS["llm"], PRICE, f'judge = {{ model = "j", base_url = "{judge.url}" }}'
        )
        study.run("x.toml")
        episodes = study.episodes().values()
        assert [each.success for each in episodes] == [1, 1] and costs(server) == paid
        assert sum(each.cost_usd for each in episodes) == pytest.approx(sum(paid))
        write_study(study, server, AGENTS["llm"], PRICE.replace("100", "5"), 'judge = "openai:other"')
        said = study.run("x.toml", status=2)
    assert "prices.scripted.input was 100" in said and "judge.model was 'j'" in said
