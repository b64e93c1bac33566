"""What keeps an episode to its arm, to its site, and away from the user's keys."""

import pytest

from bimode.harness.experiment import Experiment
from bimode.harness.experiment.agents import Player
from bimode.harness.scheduler.schedule import Schedule
from bimode.harness.storage.redaction import Redactor
from tests.harness.agents.model_server import core_task
from tests.harness.agents.playing import Errand, acted, run_code, run_shell

pytestmark = pytest.mark.usefixtures("browser_on_demand")

KEY = "another-key-0123456789"


@pytest.mark.parametrize(
    ("arm", "command"),
    [("heredoc", "repl"), ("repl", "python"), ("repl", "repl")],
    ids=["repl-in-the-heredoc-arm", "heredoc-in-the-repl-arm", "repl-without-a-tty"],
)
@pytest.mark.slow
def test_the_other_mode_is_refused_and_is_no_round(arm, command):
    episode = acted(lambda episode: run_shell(episode, f"echo '6 * 7' | bimode-browser {command}"), arm)
    assert "Refused" in episode.answer and "42" not in episode.answer
    assert (episode.rounds, episode.tool_calls, episode.flags) == (0, 1, ["refused-calls", "no-rounds"])


@pytest.mark.slow
def test_rounds_come_from_the_journal_not_from_the_calls():
    loop = "for code in 1 2 '('; do echo $code | bimode-browser python; done"
    episode = acted(lambda episode: run_shell(episode, loop))
    assert (episode.tool_calls, episode.rounds) == (1, 3)
    assert [each.status for each in episode.journal] == ["ok", "ok", "error"]


@pytest.mark.slow
def test_reaching_the_site_without_the_browser_is_flagged():
    def fetch(episode):
        code = f"import urllib.request; urllib.request.urlopen({episode.instance.start_url!r}).status"
        return run_code(episode, code)

    episode = acted(fetch, task=core_task("mortgage"))
    assert (episode.answer.strip(), episode.flags) == ("200", ["bypassed-browser"])


@pytest.mark.slow
def test_the_browser_reaches_only_the_tasks_site(sites):
    own, other = sites

    def wander(episode):
        for code in (
            f"await page.goto('{own.url}/page'); await page.inner_text('h1')",
            f"await (await page.request.get('{own.url}/request')).text()",
            f"await page.evaluate(\"fetch('{other.url}/fetch', {{mode: 'no-cors'}}).then(() => 0)\")",
            f"await (await page.request.get('{other.url}/request')).text()",
            f"await (await page.request.get('{own.url}/away')).text()",
            f"await page.goto('{own.url}/away')",
            f"await page.goto('{other.url}/page'); await page.inner_text('body')",
            f"await task_spaces.use_or_create('second'); await page.goto('{other.url}/space')",
        ):
            run_code(episode, code)

    outputs = [call.output for call in acted(wander, task=Errand(origin=own.url)).calls]
    assert ["Welcome" in output for output in outputs] == [True, True] + [False] * 6, outputs
    assert "Only the task's own site" in outputs[6]
    assert other.paths == []


@pytest.mark.slow
def test_agent_code_has_a_scratch_directory_and_none_of_the_users_keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def look(episode):
        seen = run_shell(episode, "pwd; env") + run_code(
            episode, "import os; print(os.getcwd(), dict(os.environ))"
        )
        assert seen.count(str(episode.sandbox.scratch)) >= 2 and "BIMODE_HOME" in seen
        assert KEY not in seen
        return "42"

    assert acted(look, "repl").success == 1


@pytest.mark.slow
def test_no_key_is_stored_even_if_the_agent_comes_by_one(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", KEY)

    def leak(episode):
        episode.call("shell", {KEY: 1})
        return run_code(episode, f"await page.set_content('{KEY}'); print('{KEY}')")

    episode = acted(leak)
    assert episode.answer.strip() == "<key:SOME_API_KEY>"
    assert KEY not in episode.model_dump_json()


def test_no_key_is_in_the_manifest_and_no_recording_can_ask_for_one(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", KEY)
    typed = "sk-" + "Dummy0" * 6
    experiment = Experiment(players=(Player(agent="command", command=f"agent {KEY} {typed}"),))
    assert Schedule(experiment).manifest().config["players"][0]["command"] == "agent <key:SOME_API_KEY> <key>"
    assert Redactor().fill("<key:SOME_API_KEY>") == "<key:SOME_API_KEY>"


@pytest.mark.slow
def test_a_secret_is_hidden_in_every_usual_spelling_and_names_are_left_alone(serve):
    secret, url = "a&3!x@ é'", serve("<meta charset=utf-8><form><input name=p><button>Go</button></form>")
    code = f"""
import base64, html, json, os, shlex, urllib.parse
secret = os.environ["PIN"]
await page.goto({url!r}); await page.fill("input", secret); await page.click("button")
await page.wait_for_url("**/*?p=*")
print(page.url.partition("=")[2], urllib.parse.quote(urllib.parse.quote(secret)), sep="\\n")
print(html.escape(secret))
print(json.dumps(secret)[1:-1], shlex.quote(secret)[1:-1], repr(secret + '"')[1:-2], sep="\\n")
print(base64.b64encode(secret.encode()).decode(), os.environ["ROLE"], sep="\\n")
for user in ("a:", "ab:", "abc:"): print(base64.b64encode((user + secret).encode()).decode())
"""
    task = Errand(
        origin=url, parts={"secrets": {"PIN": secret, "ROLE": "errand", "STATE": "done", "NAME": "answer"}}
    )
    episode = acted(lambda episode: run_code(episode, code), task=task)
    lines = [line for line in episode.answer.splitlines() if not line.startswith("[")]
    assert lines[:8] == ["<secret:PIN:url>", *["<secret:PIN:encoded>"] * 6, "<secret:ROLE>"], episode.answer
    assert all("<secret:PIN:encoded>" in line for line in lines[8:11])
    assert episode.pages[0].url.endswith("?p=<secret:PIN:url>")
    assert (episode.task, episode.status, episode.checks[0].name) == ("errand", "done", "answer")


def test_a_secret_that_was_hidden_in_a_url_is_filled_in_as_a_url_has_it():
    redactor = Redactor(secrets={"PIN": "a&3 x"})
    assert redactor.fill(redactor.redact("?p=a%263+x a&3 x")) == "?p=a%263+x a&3 x"


def test_headers_and_a_tasks_secrets_stay_out_of_the_manifest(study, monkeypatch):
    monkeypatch.setenv("PIN", "title")
    suite = study.folder / "suite/suite.toml"
    suite.write_text(suite.read_text().replace("[defaults]", '[defaults]\nsecrets = "PIN"'))
    options = {"api_key_env": "MINE", "settings": {"extra_headers": {"X-Gateway": "short"}, "max_tokens": 9}}
    player = Player(agent="command", command="agent --pin title", options=options)
    config = Schedule(Experiment(suite=str(suite), tasks=["title"], players=[player])).manifest().config
    assert config["tasks"] == ["title"] and config["players"][0]["command"] == "agent --pin <secret:PIN>"
    options["settings"]["extra_headers"]["X-Gateway"] = "<key>"
    assert config["players"][0]["options"] == options


@pytest.mark.parametrize("arm", ["heredoc", "repl"])
@pytest.mark.slow
def test_code_that_prints_nothing_gets_the_same_marker_in_each_mode(arm):
    assert acted(lambda episode: run_code(episode, "x = 1"), arm).answer.startswith("[no output]\n")


@pytest.mark.parametrize("arm", ["repl", "repl-timer"])
@pytest.mark.slow
def test_code_that_comes_with_a_start_runs_once_the_repl_is_ready(arm):
    start = {"action": "start", "input": "print(6 * 7)", "timeout": 2}
    episode = acted(lambda episode: episode.call("terminal", start).output, arm)
    assert "42" in episode.answer and (episode.rounds, episode.control_calls) == (1, 0)


def test_a_value_is_hidden_with_all_of_its_punctuation_and_not_without_it():
    assert Redactor(secrets={"PIN": "a-b.c_"}).redact("a-b.c_ abc") == "<secret:PIN> abc"
