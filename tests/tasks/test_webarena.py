"""A checkout of WebArena-Infinity, here one tiny application that follows its contract."""

import shutil
from pathlib import Path

import pytest
import requests

from bimode.harness.experiment.reading import read_experiment
from bimode.harness.scheduler.schedule import Schedule
from bimode.tasks import Outcome, SetupError, SuiteError
from bimode.tasks.suites import load_suite, select
from bimode.tasks.webarena import verifier
from tests.harness.agents.playing import acted

ARENA = Path(__file__).with_name("tiny_arena")
DESK, BROKEN = load_suite(str(ARENA))


@pytest.fixture
def web():
    with requests.Session() as session:
        session.trust_env = False
        yield session


def names(tasks):
    return [task.name for task in tasks]


def test_a_checkout_and_an_applications_folder_give_the_same_tasks():
    own = load_suite(str(ARENA / "apps/lamps"))
    assert names(own) == ["lamps.task_e1", "lamps.task_h1"]
    assert [task.fingerprint() for task in own] == [DESK.fingerprint(), BROKEN.fingerprint()]
    assert names(load_suite(str(ARENA), "Hard")) == names(select(own, ["task_h1"])) == ["lamps.task_h1"]
    assert select(own, ["lamps", "task_e1"]) == own


def test_an_experiment_files_folder_starts_beside_it(tmp_path):
    shutil.copytree(ARENA, tmp_path / "arena")
    (tmp_path / "x.toml").write_text('suite = "arena"\nagent = "reference"\nsample = 1')
    assert len(Schedule(read_experiment(tmp_path / "x.toml", {})).tasks) == 1


@pytest.mark.parametrize("part", ["js/app.js", "real-tasks/desk.py"])
def test_a_changed_application_or_verifier_is_another_task_and_changed_line_ends_are_not(tmp_path, part):
    file = shutil.copytree(ARENA / "apps/lamps", tmp_path / "lamps") / part
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert load_suite(str(tmp_path))[0].fingerprint() == DESK.fingerprint()
    file.write_text("1")
    assert load_suite(str(tmp_path))[0].fingerprint() != DESK.fingerprint()


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        ("real-tasks.json", "neither a checkout"),
        ("index.html", "no index.html"),
        ("real-tasks/broken.py", "task 2, verify: there is no file"),
    ],
)
def test_a_checkout_that_is_not_whole_says_what_it_lacks(tmp_path, lost, cause):
    (shutil.copytree(ARENA / "apps/lamps", tmp_path / "lamps") / lost).unlink()
    with pytest.raises(SuiteError, match=cause):
        load_suite(str(tmp_path))


def test_the_application_is_served_and_its_tasks_and_verifiers_are_not(web):
    with DESK.setup(None) as instance:
        assert web.get(instance.origin).ok and web.get(f"{instance.origin}/js/app.js").ok
        for path in ("real-tasks.json", "real-tasks/desk.py", "js/%2e%2e/real-tasks.json"):
            assert web.get(f"{instance.origin}/{path}").status_code == 404


def test_each_instance_keeps_its_own_state_and_resets_to_the_first(web):
    with DESK.setup(None) as instance, DESK.setup(None) as other:
        state = f"{instance.origin}/api/state"
        web.put(state, json={"n": 1}), web.put(state, json={"n": 2})
        assert web.put(state, data="{").status_code == 400 and web.get(state).json() == {"n": 2}
        assert web.get(f"{other.origin}/api/state").status_code == 404
        assert [check.passed for check in other.check(Outcome(""))] == [False]
        with web.get(f"{instance.origin}/api/events", stream=True, timeout=30) as events:
            web.post(f"{instance.origin}/api/reset")
            assert next(line for line in events.iter_lines() if line.startswith(b"data")) == b"data: reset"
        assert web.get(state).json() == {"n": 1}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("while True: pass", "ran for over 1 s"),
        ("return 'no', 'A text is true.'", "must return True or False"),
        ("import os; return True, os.environ['A_KEY']", "KeyError: 'A_KEY'"),
    ],
)
def test_a_verifier_with_no_verdict_is_an_error(tmp_path, monkeypatch, body, cause):
    monkeypatch.setenv("A_KEY", "the user's")
    monkeypatch.setattr(verifier, "DEADLINE_S", 1 if "while" in body else 30)
    (path := tmp_path / "v.py").write_text(f"def verify(url):\n    {body}")
    with pytest.raises(SetupError, match=cause):
        verifier.verify(path, "unused")


@pytest.mark.parametrize(
    ("task", "code", "outcome"),
    [
        (DESK, "await page.get_by_label('Desk lamp').check()", ("done", 1, [])),
        (DESK, "print('House rules')", ("done", 0, [])),
        (DESK, "await page.evaluate('House.lamps.desk = true; publish()')", ("done", 1, ["direct-state"])),
        (BROKEN, "pass", ("error", None, [])),
    ],
)
@pytest.mark.slow
def test_an_episode_is_graded_by_its_verifier_and_flagged_for_a_short_cut(task, code, outcome):
    def act(episode):
        steps = [f"await page.goto({episode.instance.start_url!r})\n{code}"]
        return [episode.call(*call) for call in episode.mode.script(steps)] and "done"

    episode = acted(act, task=task)
    assert (episode.status, episode.success, episode.flags) == outcome
