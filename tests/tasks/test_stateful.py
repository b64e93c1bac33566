"""The ledger and the incident: their solutions pass, and each check has a mistake that fails it."""

import pytest

from bimode.tasks.stateful.incident.data import make_outage
from bimode.tasks.stateful.ledger import site as ledger_site
from bimode.tasks.stateful.ledger.data import PAGES, make_ledger
from bimode.tasks.suites import load_suite
from tests.tasks.playing import failed, get, play, post

LEDGER, INCIDENT = load_suite("stateful")


@pytest.fixture(autouse=True)
def quick_ledger(monkeypatch):
    async def no_pause(*arguments):
        pass

    monkeypatch.setattr(ledger_site.LedgerSite, "pause", no_pause)


def edited(instance, old, new):
    steps = instance.solutions["python"]
    assert any(old in step for step in steps)
    return [step.replace(old, new) for step in steps]


@pytest.mark.parametrize("task", [LEDGER, INCIDENT], ids=lambda task: task.name)
def test_the_solution_passes_through_the_browser_and_its_answer_alone_does_not(task, home, tmp_path):
    with task.setup(2) as instance:
        answer = play(instance, home, tmp_path)
        assert failed(instance, f"Here it is:\n```json\n{answer}\n```") == set()
        assert not instance.bypassed_browser()
    with task.setup(2) as unvisited:
        assert failed(unvisited, answer) & {"read-ledger", "followed-trail"}


def test_a_seed_always_gives_the_same_data_and_another_seed_another_answer():
    assert (make_ledger(5), make_outage(5)) == (make_ledger(5), make_outage(5))
    assert len({make_ledger(seed).questions[-1].expected for seed in range(20)}) == 20
    assert len({make_outage(seed).deploy for seed in range(20)}) == 20


@pytest.mark.parametrize("wrong", range(5))
def test_each_ledger_question_is_checked_on_its_own(wrong):
    replies = [question.expected for question in make_ledger(1).questions]
    replies[wrong] = replies[wrong] + (" Export" if isinstance(replies[wrong], str) else 0.01)
    with LEDGER.setup(1) as instance:
        for page in range(1, PAGES + 1):
            get(instance, "/api/entries", page=page)
        for number, reply in enumerate(replies[:4], 1):
            post(instance, "/api/audit", number=number, reply=reply)
        assert failed(instance, f"${replies[4]:,.2f}") == {
            "answer" if wrong == 4 else f"question-{wrong + 1}"
        }


def test_a_question_shows_only_after_the_one_before_and_a_reply_is_final():
    first, second, *_ = make_ledger(1).questions
    with LEDGER.setup(1) as instance:
        assert second.text not in str([get(instance, "/"), get(instance, "/api/audit")])
        assert post(instance, "/api/audit", number=1, reply="0")["question"] == second.text
        with pytest.raises(OSError, match="409"):
            post(instance, "/api/audit", number=1, reply=first.expected)
        assert "question-1" in failed(instance, "")


def test_reading_credit_notes_as_invoices_gives_a_wrong_answer(home, tmp_path):
    with LEDGER.setup(1) as instance:
        answer = play(instance, home, tmp_path, edited(instance, "-1 if", "1 if"))
        assert "answer" in failed(instance, answer)


@pytest.mark.parametrize(
    ("old", "new", "checks"),
    [
        (
            "notes.last",
            f"notes.nth(0 if service == {make_outage(3).trail[0]!r} else -1)",
            {"followed-trail", "service", "deploy"},
        ),
        ('row[2:] == ["production", "Succeeded"]', "True", {"deploy"}),
    ],
    ids=["stale-note", "any-deploy"],
)
def test_a_careless_reading_of_the_incident_fails(old, new, checks, home, tmp_path):
    with INCIDENT.setup(3) as instance:
        assert failed(instance, play(instance, home, tmp_path, edited(instance, old, new))) == checks
