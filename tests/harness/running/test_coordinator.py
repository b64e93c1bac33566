"""How pairs are handed out and booked, with seats that answer at once and have no browser."""

import queue

import pytest

from bimode.harness.errors import BimodeError, UsageError
from bimode.harness.record import Episode, Manifest, Usage
from bimode.harness.running.coordinator import MAX_LOSSES, Coordinator
from bimode.harness.running.ledger import Ledger
from bimode.harness.running.plan import make_plan
from bimode.harness.running.progress import Progress, printable
from bimode.harness.running.request import read_file, read_flags
from bimode.harness.running.resolve import resolve
from bimode.harness.running.seat import Crashed, Finished, Gone, Ready, Refused, Stepped


def episode(key, **changes):
    paid = {"requests": [Usage(input_tokens=1, output_tokens=1, cost_usd=1)], "cost_usd": 1, "answer": "ok"}
    return Episode(**key._asdict(), agent="command", source="live", success=1, **(paid | changes))


def passing(key):
    return [Finished(episode(key))]


class Run:
    def __init__(self, study, **flags):
        experiment, _ = resolve(read_file(study.folder / "paid.toml"), read_flags(flags))
        self.plan, self.out, self.said, self.sent = make_plan(experiment), study.out, [], []
        self.manifest = Manifest(
            created="",
            config=experiment.model_dump(mode="json"),
            plan=self.plan.keys(),
            tasks={name: task.fingerprint() for name, task in self.plan.tasks.items()},
        )

    def play(self, answer=passing, jobs=1, cap=None):
        run, ledger = self, Ledger(self.out, self.said.append)

        class Seat:
            def __init__(self):
                self.events = queue.SimpleQueue()
                self.events.put(Ready())
                self.receive = self.events.get

            def send(self, job):
                beside = {key for key, _, _ in run.sent} - ledger.finished
                run.sent.append((job.key, self, beside))
                for event in answer(job.key):
                    self.events.put(event)

            def dismiss(self):
                self.events.put(Gone("dismissed"))

        self.ledger = ledger
        ledger.open(self.manifest)
        Coordinator(self.plan, ledger, Progress(ledger, len(self.manifest.plan)), Seat, cap).run(jobs)
        return ledger


def test_a_pair_keeps_to_one_seat_and_an_exclusive_task_runs_alone(study):
    suite = study.folder / "suite/suite.toml"
    suite.write_text(suite.read_text() + "exclusive = true\n")
    run = Run(study, tasks="title,say", seeds="1-20")
    assert len(run.play(jobs=3).finished) == 80
    assert len({(key[:3], seat) for key, seat, _ in run.sent}) == 40
    together = [{key.task, *(other.task for other in beside)} for key, _, beside in run.sent if beside]
    assert together and all(tasks == {"title"} for tasks in together)


def test_errors_are_rerun_on_resume_and_what_they_cost_counts_against_the_cap(study):
    failing = {"status": "error", "error_kind": "provider"}
    assert len(Run(study).play(lambda key: [Finished(episode(key, **failing))]).errors) == 4
    ledger = Run(study).play(cap=7)
    assert (len(ledger.finished), len(study.attempts()), ledger.spending.total) == (2, 2, 6)


def test_a_capped_run_stops_when_a_cost_turns_out_unknown(study):
    ledger = Run(study).play(lambda key: [Finished(episode(key, requests=[], cost_usd=None))], cap=100)
    assert len(ledger.finished) == 2 and ledger.spending.unpriced


def test_a_wrong_key_stops_the_run_and_keeps_what_was_finished(study):
    run = Run(study, seeds="1-5")
    with pytest.raises(BimodeError, match="wrong key"):
        run.play(lambda key: passing(key) if key.seed == 1 else [Refused(BimodeError("wrong key"))])
    assert len(run.sent) == 3 and [key.seed for key in study.episodes()] == [1, 1]


def test_an_episode_that_crashes_or_always_kills_its_worker_does_not_stop_the_rest(study):
    faults = {(1, "repl"): Gone("killed"), (2, "repl"): Crashed("KeyError")}

    def answer(key):
        return [Stepped(episode(key)), faults.get((key.seed, key.arm), *passing(key))]

    ledger = Run(study).play(answer)
    assert {key.arm for key in ledger.finished} == {"heredoc"} and len(ledger.finished) == 2
    assert sorted(ledger.errors.values()) == ["KeyError", "killed"]
    assert ledger.spending.total == 3 + MAX_LOSSES


def test_a_damaged_episode_is_named_kept_and_played_again(study):
    Run(study).play()
    damaged = next(study.out.glob("episodes/*.json"))
    damaged.write_text("{")
    run = Run(study)
    assert len(run.play().finished) == 4 and len(run.sent) == 1
    assert f"{damaged} is damaged" in run.said[0]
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
        Run(study, model="mistyped").play(lambda key: [Refused(BimodeError("no such model"))])
    assert len(Run(study).play().finished) == 4


def test_text_from_a_page_cannot_steer_the_terminal():
    assert printable("a\x1b[2J\nb") == "a\\x1b[2J\nb"
