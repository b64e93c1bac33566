"""What keeps an episode to its arm, to its site, and away from the user's keys."""

import http.server
import threading

import pytest

from bimode.harness.episode.browser import Browser
from bimode.harness.experiment import Experiment
from bimode.harness.experiment.settings import Player
from bimode.harness.running.plan import Plan
from bimode.harness.storage.hiding import Placeholders
from tests.harness.agents.model_server import core_task
from tests.harness.agents.playing import DUMMY_KEY, Errand, acted


def run_shell(episode, command):
    return episode.call("shell", {"command": command}).output


def run_code(episode, code):
    return [episode.call(*call).output for call in episode.mode.script([code])][-1]


class Counted(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(302 if self.path == "/away" else 200)
        self.send_header("Location", self.server.away)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<h1>Welcome</h1>")

    def log_message(self, *args):
        pass


@pytest.fixture
def sites():
    """The task's own site, whose /away redirects to the other, and that other."""
    servers = [http.server.ThreadingHTTPServer(("127.0.0.1", 0), Counted) for _ in range(2)]
    for server in servers:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.away = f"http://127.0.0.1:{servers[1].server_port}/redirected"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield servers
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    ("arm", "command"),
    [("heredoc", "repl"), ("repl", "python"), ("repl", "repl")],
    ids=["repl-in-the-heredoc-arm", "heredoc-in-the-repl-arm", "repl-without-a-tty"],
)
def test_the_other_mode_is_refused_and_is_no_round(browser, arm, command):
    episode = acted(
        browser, lambda episode: run_shell(episode, f"echo '6 * 7' | bimode-browser {command}"), arm
    )
    assert "Refused" in episode.answer and "42" not in episode.answer
    assert (episode.rounds, episode.tool_calls) == (0, 1)


def test_rounds_come_from_the_journal_not_from_the_calls(browser):
    loop = "for code in 1 2 '('; do echo $code | bimode-browser python; done"
    episode = acted(browser, lambda episode: run_shell(episode, loop))
    assert (episode.tool_calls, episode.rounds) == (1, 3)
    assert [each.status for each in episode.journal] == ["ok", "ok", "error"]


def test_reaching_the_site_without_the_browser_is_flagged(browser):
    def fetch(episode):
        code = f"import urllib.request; urllib.request.urlopen({episode.instance.start_url!r}).status"
        return run_code(episode, code)

    episode = acted(browser, fetch, task=core_task("mortgage"))
    assert (episode.answer.strip(), episode.flags) == ("200", ["bypassed-browser"])


def test_the_browser_reaches_only_the_tasks_site(browser, sites):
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

    outputs = [call.output for call in acted(browser, wander, task=Errand(origin=own.url)).calls]
    assert ["Welcome" in output for output in outputs] == [True, True] + [False] * 6, outputs
    assert "Only the task's own site" in outputs[6]
    assert other.paths == []


@pytest.mark.slow
def test_agent_code_has_a_scratch_directory_and_none_of_the_users_keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", DUMMY_KEY)

    def look(episode):
        seen = run_shell(episode, "pwd; env") + run_code(
            episode, "import os; print(os.getcwd(), dict(os.environ))"
        )
        assert seen.count(str(episode.scratch)) >= 2 and "BIMODE_HOME" in seen
        assert DUMMY_KEY not in seen
        return "42"

    with Browser() as fresh:  # Made while the key is set.
        assert acted(fresh, look, "repl").success == 1


def test_no_key_is_stored_even_if_the_agent_comes_by_one(browser, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("SOME_API_KEY", DUMMY_KEY)

    def leak(episode):
        episode.call("shell", {DUMMY_KEY: 1})
        return run_code(episode, f"await page.set_content('{DUMMY_KEY}'); print('{DUMMY_KEY}')")

    episode = acted(browser, leak)
    assert episode.answer.strip() == "<key:SOME_API_KEY>"
    assert DUMMY_KEY not in episode.model_dump_json()


def test_no_key_is_in_the_manifest_and_no_recording_can_ask_for_one(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("SOME_API_KEY", DUMMY_KEY)
    typed = "sk-" + "Dummy0" * 6
    experiment = Experiment(players=(Player(agent="command", command=f"agent {DUMMY_KEY} {typed}"),))
    assert Plan(experiment).manifest().config["players"][0]["command"] == "agent <key:SOME_API_KEY> <key>"
    assert Placeholders().fill("<key:SOME_API_KEY>") == "<key:SOME_API_KEY>"
