"""What a run finds before it spends, and when it stops early."""

import http.server
import json
import threading

import pytest
from typer.testing import CliRunner

from bimode.base.errors import BimodeError, UsageError
from bimode.harness.cli import app
from tests.harness.agents.model_server import Failure, ModelServer, in_turn
from tests.harness.agents.playing import DUMMY_KEY


@pytest.fixture
def bimode(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def change_suite(study, old, new):
    suite = study.folder / "suite/suite.toml"
    suite.write_text(suite.read_text().replace(old, new))


def test_a_dry_run_says_which_key_goes_to_which_host_and_shows_no_key(bimode, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "judges-own-key")
    judge = (
        "--judge",
        "big",
        "--judge-base-url",
        "http://127.0.0.1:9/v1",
        "--judge-api-key-env",
        "JUDGE_KEY",
    )
    said = bimode("run", "--agent", "llm", "--model", "anthropic:x", *judge, "--dry-run").output
    assert "anthropic:x: ANTHROPIC_API_KEY goes to api.anthropic.com" in said
    assert "The judge big: JUDGE_KEY goes to 127.0.0.1:9" in said
    assert DUMMY_KEY not in said and "judges-own-key" not in said


def test_a_dry_run_finds_a_wrong_setting_without_a_key_and_a_judge_without_one(study, bimode, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    (study.folder / "x.toml").write_text("options.settings.temprature = 0")
    said = bimode(
        "run", "x.toml", "--agent", "llm", "--model", "openai:a", "--judge", "openai:b", "--dry-run"
    ).output
    assert "would stop here: openai:a has no setting temprature. Did you mean temperature?" in said
    assert "would stop here: The judge: openai:b needs a key" in said


@pytest.mark.parametrize(("agent", "words"), [("llm", "the `terminal` tool"), ("codex", "with a tty")])
def test_a_dry_run_shows_the_brief_that_this_agent_gets(bimode, agent, words):
    said = bimode("run", "--agent", agent, "--model", "openai:gpt-5.5", "--arms", "repl", "--dry-run").output
    assert said.count(words) == said.count("===== ") == 4


@pytest.mark.slow
def test_an_arm_that_cannot_play_a_task_is_found_before_anything_is_bought(study, bimode):
    change_suite(study, '{ answer = "ok" }', '{ text = "ok" }')
    with (study.folder / "paid.toml").open("a") as file:
        file.write('[arms.repl]\n[arms.mine.product]\nexecutable = "sh"\nmanual = "agent.sh"\n')
    assert "would stop here: Arm mine cannot play say" in bimode("run", "paid.toml", "--dry-run").output
    with pytest.raises(UsageError, match="Arm mine cannot play say"):
        bimode("run", "paid.toml")
    assert not study.bought()


@pytest.mark.slow
@pytest.mark.parametrize("wrong", ["judge", "second model"])
def test_a_wrong_key_is_found_before_the_first_episode(study, bimode, wrong):
    with ModelServer(in_turn("ok")) as good, ModelServer(in_turn(Failure(401, "Incorrect key"))) as bad:
        table = "judge" if wrong == "judge" else "players.b"
        (study.folder / "x.toml").write_text(
            f'agent = "llm"\nout = "run"\n[players.a]\nmodel = "a"\nbase_url = "{good.url}"\n'
            f'[{table}]\nmodel = "b"\nbase_url = "{bad.url}"'
        )
        with pytest.raises(BimodeError, match=r"(?s)b cannot be used.*Incorrect key"):
            bimode("run", "x.toml")
    assert not study.episodes() and all("OK" in str(seen.body) for seen in good.seen)


class Members(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        let_in = self.headers["Cookie"] == "user=ann"
        self.send_response(200 if let_in or self.path == "/gate" else 302)
        self.send_header("Location", "/gate")
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"Your PIN <input type=password>" if let_in else b"<input><input type=password>")

    def log_message(self, *args):
        pass


@pytest.mark.slow
def test_a_saved_login_that_lands_on_a_login_page_stops_a_run_and_fails_the_check(study, bimode):
    def save_login(user):
        cookie = {"name": "user", "value": user, "domain": "127.0.0.1", "path": "/"}
        (study.folder / "suite/login.json").write_text(json.dumps({"cookies": [cookie], "origins": []}))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Members) as site:
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        change_suite(study, '/never-opened"', f':{site.server_port}/orders"\nlogin = "login.json"')
        check = ("tasks", "suite/suite.toml", "--tasks", "say", "--check")
        save_login("ann")
        assert "ok    start-url" in bimode(*check).output
        save_login("expired")
        with pytest.raises(BimodeError, match="1 of 1 tasks did not pass"):
            bimode(*check)
        with pytest.raises(UsageError, match=r"lands on a login page, http://127.0.0.1:\S+/gate"):
            bimode("run", "paid.toml")
        site.shutdown()
    assert not study.bought()


@pytest.mark.slow
def test_only_the_grading_is_done_again_and_an_edited_prompt_is_another_experiment(study):
    change_suite(study, '{ answer = "ok" }', '{ rubric = "It is polite." }')
    replies = in_turn("OK", Failure(400, "Not now."), '{"passed": true}')
    with ModelServer(replies) as judge:
        words = ("paid.toml", "--seeds", 1, "--judge", "scripted", "--judge-base-url", judge.url)
        assert "The judge left 1 episode ungraded" in study.run(*words, status=1)
        assert sorted(str(each.success) for each in study.episodes().values()) == ["1", "None"]
        study.run(*words)
        assert [each.success for each in study.episodes().values()] == [1, 1]
        assert len(study.bought()) == 2 and not study.attempts()
        with (study.folder / "agent.sh").open("a") as file:
            file.write("# Be brief.")
        assert "agent.sh has changed" in study.run(*words, status=2)


@pytest.mark.parametrize(("arm", "advice"), [("code-tool", "MCP"), ("repl", "repl-tmux")])
def test_an_agent_is_refused_an_arm_that_it_has_no_way_to_reach(study, bimode, arm, advice):
    (study.folder / "x.toml").write_text('agent = "mine"\nmodel = "openai:m"\nagents.mine.command = "true"')
    with pytest.raises(UsageError, match=advice):
        bimode("run", "x.toml", "--arms", f"heredoc,{arm}", "--no-sandbox")


@pytest.mark.slow
def test_a_task_that_passes_untouched_is_left_out_and_named_and_stays_out_on_resume(study):
    change_suite(study, '{ name = "title", answer = "Tiny" }', '{ url = "127.0.0.1" }')
    with (study.folder / "suite/suite.toml").open("a") as file:
        file.write('[[tasks]]\nname = "work"\nserve = "site"\nstart_url = "/"\nchecks = [{ text = "Done" }]')
    assert "Every task passes when" in study.run("paid.toml", "--tasks", "title", status=2)
    assert not study.bought()
    words = ("paid.toml", "--seeds", 1, "--tasks", "title,say,work")
    assert "Opening 2 tasks once" in study.run(*words)
    assert {key.task for key in study.episodes()} == {"say", "work"}
    summary = (study.out / "summary.md").read_text()
    assert "only opened: title." in summary and "are missing" not in summary
    said = study.run(*words)
    assert "only opened: title." in said and "Opening" not in said and len(study.bought()) == 4


@pytest.mark.slow
def test_a_listed_task_that_lacks_its_login_is_left_out_and_named_before_anything_is_spent(study):
    shared = {"confirmed_task": "Say ok.", "level": "low", "rubrics": {"R1": {"requirement": "It says ok."}}}
    shared["website"] = "http://127.0.0.1/never-opened"
    entries = [{"task_id": "open", **shared}, {"task_id": "shut", "requires_login": True, **shared}]
    (study.folder / "suite/list.json").write_text(json.dumps(entries))
    words = ("paid.toml", "--suite", "suite/list.json", "--seeds", 1, "--tasks")
    assert "shut needs a login" in study.run(*words, "shut", status=2)
    assert "shut needs a login" in study.run(*words, "open,shut", "--dry-run")
    assert not study.bought()
    study.run(*words, "open,shut")
    assert {key.task for key in study.episodes()} == {"open"}
    assert "lack a login, a local site or a file: shut." in (study.out / "summary.md").read_text()
