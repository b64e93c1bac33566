"""How pairs are handed out and booked, with workers that answer at once and have no browser."""

import queue
from collections import Counter

import pytest

from bimode.base.errors import BimodeError, UsageError
from bimode.harness.experiment.reading import read_experiment
from bimode.harness.record import Episode, Manifest, Usage
from bimode.harness.scheduler.coordinator import MAX_LOSSES, Coordinator
from bimode.harness.scheduler.progress import Progress
from bimode.harness.scheduler.schedule import Schedule
from bimode.harness.scheduler.state import RunState
from bimode.harness.scheduler.worker import Crashed, Exited, NewEvents, Ready
from bimode.harness.storage.folder import RunFolder
from bimode.harness.terminal import printable


def episode(key, **changes):
    paid = {"requests": [Usage(input_tokens=1, output_tokens=1, cost_usd=1)], "cost_usd": 1, "answer": "ok"}
    return Episode(**key._asdict(), agent="command", source="live", success=1, **(paid | changes))


def passing(key):
    return [episode(key)]


class Run:
    def __init__(self, study, **flags):
        experiment = read_experiment(study.folder / "paid.toml", flags)
        self.plan, self.out, self.sent = Schedule(experiment), study.out, []
        self.manifest = Manifest(
            created="",
            config=experiment.model_dump(mode="json"),
            plan=self.plan.keys,
            tasks={name: task.fingerprint() for name, task in self.plan.tasks.items()},
        )

    def play(self, answer=passing, jobs=1):
        run, state = self, RunState(self.out)

        class Worker:
            def __init__(self):
                self.events = queue.SimpleQueue()
                self.events.put(Ready())
                self.receive = self.events.get

            def send(self, job):
                beside = {key for key, _, _ in run.sent} - state.finished
                run.sent.append((job.key, self, beside))
                for event in answer(job.key):
                    self.events.put(event)

            def dismiss(self):
                self.events.put(Exited("dismissed"))

        self.state = state
        state.open(self.manifest)
        Coordinator(self.plan, state, Progress(state, len(self.manifest.plan)), Worker).run(jobs)
        return state


def test_a_pair_keeps_to_one_worker_and_an_exclusive_task_runs_alone(study):
    suite = study.folder / "suite/suite.toml"
    suite.write_text(suite.read_text() + "exclusive = true\n")
    run = Run(study, tasks="title,say", seeds="1-20")
    assert len(run.play(jobs=3).finished) == 80
    assert len({(key[:3], worker) for key, worker, _ in run.sent}) == 40
    together = [{key.task, *(other.task for other in beside)} for key, _, beside in run.sent if beside]
    assert together and all(tasks == {"title"} for tasks in together)


def test_errors_are_rerun_on_resume_and_what_they_cost_counts_against_the_cap(study):
    failing = {"status": "error", "error_kind": "provider"}
    assert len(Run(study).play(lambda key: [episode(key, **failing)]).errors) == 4
    state = Run(study, max_cost=7).play()
    assert (len(state.finished), len(study.attempts()), state.spending.total) == (2, 2, 6)


def test_a_capped_run_stops_when_a_cost_turns_out_unknown(study):
    state = Run(study, max_cost=100).play(lambda key: [episode(key, requests=[], cost_usd=None)])
    assert len(state.finished) == 2 and state.spending.unpriced


def test_a_wrong_key_stops_the_run_and_keeps_what_was_finished(study):
    run = Run(study, seeds="1-5")
    with pytest.raises(BimodeError, match="wrong key"):
        run.play(lambda key: passing(key) if key.seed == 1 else [BimodeError("wrong key")])
    assert len(run.sent) == 3 and [key.seed for key in study.episodes()] == [1, 1]


def test_an_episode_that_crashes_or_always_kills_its_worker_does_not_stop_the_rest(study):
    faults = {(1, "repl"): Exited("killed"), (2, "repl"): Crashed("KeyError")}

    def answer(key):
        return [NewEvents([episode(key).model_dump()]), faults.get((key.seed, key.arm), *passing(key))]

    state = Run(study).play(answer)
    assert {key.arm for key in state.finished} == {"heredoc"} and len(state.finished) == 2
    assert sorted(state.errors.values()) == ["KeyError", "killed"]
    assert state.spending.total == 3 + MAX_LOSSES


def test_a_damaged_episode_is_named_kept_and_played_again(study, capsys):
    Run(study).play()
    damaged = next(study.out.glob("episodes/*.json"))
    damaged.write_text("{")
    run = Run(study)
    assert len(run.play().finished) == 4 and len(run.sent) == 1
    assert f"{damaged} is damaged" in capsys.readouterr().err
    assert [path.read_text() for path in study.out.glob("episodes/*.damaged")] == ["{"]


def test_a_resume_names_each_change_to_the_config_the_tasks_and_the_briefs(study):
    first = Run(study)
    first.manifest.briefs = {"repl": "one"}
    first.play()
    suite = study.folder / "suite/suite.toml"
    suite.write_text(suite.read_text().replace("Give", "State"))
    second = Run(study, model="other", budget={"tokens": 5})
    second.manifest.briefs = {"repl": "another"}
    with pytest.raises(UsageError) as refusal:
        second.play()
    assert str(refusal.value).splitlines()[1:-1] == [
        "  model was 'scripted', and is now 'other'",
        "  budget.tokens was not set, and is now 5",
        "  task say has changed",
        "  the brief of repl has changed",
    ]


def test_a_folder_in_which_nothing_was_played_takes_a_corrected_config(study):
    with pytest.raises(BimodeError):
        Run(study, model="mistyped").play(lambda key: [BimodeError("no such model")])
    assert len(Run(study).play().finished) == 4


def test_text_from_a_page_cannot_steer_the_terminal():
    assert printable("a\x1b[2J\nb") == "a\\x1b[2J\nb"


@pytest.mark.parametrize("release", ["first", "this"])
def test_what_a_killed_run_had_paid_for_an_unfinished_episode_is_kept(study, release):
    run = Run(study)
    folder, key = RunFolder(study.out), run.plan.keys[0]
    folder.write_manifest(run.manifest)
    folder.append_events(key, [episode(key).model_dump()])
    with folder.partial_path(key).open("a") as file:
        file.write('[{"calls": [{"to')
    if release == "first":
        folder.partial_path(key).rename(path := folder.partial_path(key).with_suffix(".json"))
        path.write_text(episode(key).model_dump_json())
    assert run.play().spending.total == 5
    assert [(each.error_kind, each.answer) for each in study.attempts()] == [("interrupted", "ok")]


@pytest.mark.parametrize(
    ("idle", "cause"),
    [
        ({"flags": ["refused-calls", "no-rounds"]}, "through the other mode"),
        ({"flags": ["no-rounds"]}, "used none of bimode's tools, and answered: 'ok'"),
        ({"status": "error", "error_kind": "agent-start", "reason": "Please log in"}, "Please log in"),
    ],
)
def test_an_arm_whose_first_episodes_run_no_browser_code_stops_the_run(study, idle, cause):
    run = Run(study, seeds="1-9")
    with pytest.raises(BimodeError, match=f"first 3 episodes of repl ran no browser code.*{cause}"):
        run.play(lambda key: [episode(key, **(idle if key.arm == "repl" else {}))])
    assert sum(key.arm == "repl" for key in study.episodes()) == 3


def test_an_arm_that_has_once_run_browser_code_is_not_stopped(study):
    state = Run(study, seeds="1-9").play(lambda key: [episode(key, flags=["no-rounds"] * (key.seed != 3))])
    assert len(state.finished) == 18


def test_an_episode_is_stored_before_it_is_judged_and_is_paid_for_once(study):
    ungraded, sent = {"flags": ["unjudged"], "ungraded": {"task": "", "rubrics": []}}, Counter()

    def answer(key):
        sent[key] += 1
        assert (key in study.episodes()) == (sent[key] == 2)
        return [episode(key, **(ungraded if sent[key] == 1 else {"judge_cost_usd": 0.5}))]

    state = Run(study, judge={"model": "openai:x"}).play(answer)
    assert (set(sent.values()), state.spending.total, state.ungraded) == ({2}, 6, {})
