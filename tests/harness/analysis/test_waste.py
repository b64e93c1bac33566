"""Waste is found by rules, grouped, ranked by cost, and set against the baseline's."""

from functools import partial

import pytest

from bimode.harness.analysis.error_text import NO_MESSAGE, error_in, without_particulars
from bimode.harness.analysis.ledger import build_ledger
from bimode.harness.analysis.loading import load_run
from bimode.harness.analysis.unit_prices import PriceList
from bimode.harness.analysis.waste_rules import code_of, find_waste
from bimode.harness.record import Call, Round
from bimode.harness.report.summary import summarise
from tests.harness.analysis.conversations import conversation, counted, with_rounds, write_arms
from tests.harness.report.test_verdict import BUNDLED

TRACEBACK = 'Traceback (most recent call last):\n  File "<code 2>", line 1, in <module>\n    rows\n'
CLICK = "await page.get_by_role('button', name='{}').click(); await page.settle(); print(await page.title())"
PAGE = "\n".join(f'link "Item number {n}" [e{{0}}{n}]' for n in range(30))


def marks(episode):
    return find_waste(episode, build_ledger(episode, PriceList().unit_prices(episode)).charges)


def kinds(*steps):
    return [(mark.kind, mark.call) for mark in marks(with_rounds(*steps))]


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        (
            [
                "Error: Page.evaluate: TypeError: Cannot read properties of null (reading 'href')\n>>> ",
                "Error: Locator.evaluate_all: TypeError: Cannot read properties of null (reading 'id')",
            ],
            "TypeError: Cannot read properties of null (reading …)",
        ),
        (
            [
                'TimeoutError: Locator.click: Timeout 8000ms exceeded.\nget_by_text("A") matches nothing.',
                "TimeoutError: locator.fill: Timeout 500ms exceeded.\nlocator('#b').first() matches nothing.",
            ],
            "TimeoutError: Timeout Nms exceeded. The locator matches nothing.",
        ),
        (
            ["Exit code 1\n\x1b[31m✗\x1b[0m Unknown ref: e99", 'error: "✗ Unknown ref: e7"\ncode: UNKNOWN'],
            "Unknown ref: eN",
        ),
        (["cat: /tmp/a/b.txt: No such file\n[exit status 1]"], "cat: …: No such file"),
        (["Exit code 1\n" + PAGE], NO_MESSAGE),
    ],
)
def test_errors_that_differ_only_in_their_particulars_are_one(outputs, expected):
    assert {without_particulars(error_in(output)) for output in outputs} == {expected}


def test_like_code_is_a_retry_only_after_a_failure():
    failure = (CLICK.format("Save"), "TimeoutError: gone", "error")
    assert kinds(failure, (CLICK.format("Publish"), "")) == [("failed", 0), ("retry", 1)]
    assert kinds(failure, ("print(await page.snapshot())", "")) == [("failed", 0)]
    assert kinds((CLICK.format("Next"), "2"), (CLICK.format("Next"), "3")) == []


@pytest.mark.parametrize(
    ("earlier", "error", "kind"),
    [
        ("a = 1; rows = []", "NameError: name 'rows' is not defined", "lost-variable"),
        ("const rows = []", "Uncaught ReferenceError: rows is not defined", "lost-variable"),
        ("print(f(rows=1), rows == 2)", "NameError: name 'rows' is not defined", "failed"),
    ],
)
def test_a_variable_is_lost_only_if_an_earlier_round_had_set_it(earlier, error, kind):
    assert kinds((earlier, ""), ("rows", TRACEBACK + error, "error")) == [(kind, 1)]


def test_set_up_is_a_definition_sent_again_or_the_opening_of_the_open_page():
    define, goto = "def total(rows):\n    return sum(rows)\n", "await page.goto('http://shop.test/')\n"
    assert kinds((define + "a", ""), (define + "b", "")) == [("set-up-again", 1)]
    assert kinds((define, ""), (define.replace("sum", "max"), "")) == []
    assert kinds((goto + "a", ""), ("b", ""), (goto + "c", "")) == [("set-up-again", 2)]
    assert kinds((goto + CLICK, ""), (goto, "")) == []


@pytest.mark.parametrize(
    ("code", "seconds"),
    [
        ("await page.wait_for_timeout(timeout=500); time.sleep(1); await asyncio.sleep(n)", [1.5]),
        ("await page.waitForTimeout(500); await new Promise(r => setTimeout(r, 1e3))", [1.5]),
        ("open x && sleep 2 && agent-browser wait 500", [2.5]),
        ("time.sleep(60)", [9]),
        ("page.set_default_timeout(500); print('no sleep 5')", []),
    ],
)
def test_a_fixed_sleep_is_timed_and_never_outlasts_its_call(code, seconds):
    episode = counted(calls=[Call(tool="shell", arguments={"command": code}, duration_s=9)])
    assert [mark.seconds for mark in marks(episode)] == seconds


def test_output_is_repeated_even_if_its_refs_are_new():
    assert kinds(("a", PAGE.format(1)), ("b", "other"), ("c", PAGE.format(2))) == [("repeated-output", 2)]


def test_a_poll_is_a_control_call_and_may_bring_its_rounds_error():
    calls = [Call(tool="terminal"), Call(tool="terminal", control=True, output="KeyError: 'a'\n>>> ")]
    found = marks(counted(calls=calls, journal=[Round(code="x['a']", status="error", call=0)]))
    assert [(mark.kind, mark.subject) for mark in found] == [("failed", "KeyError: …"), ("control-call", "")]


def test_a_log_with_no_journal_shows_its_failures_but_not_a_search_that_found_nothing():
    outputs = ["Exit code 2\nerror: Unknown option: --x", "Exit code 1", "Error handling, chapter 1"]
    calls = [
        Call(tool="Bash", arguments={"command": f"c{at}"}, output=each) for at, each in enumerate(outputs)
    ]
    assert [(mark.call, mark.subject) for mark in marks(counted(calls=calls))] == [(0, "Unknown option: --x")]


def test_a_commands_description_is_not_taken_for_its_code():
    assert code_of(Call(tool="Bash", arguments={"command": "ls", "description": "List the files"})) == "ls"


def test_waste_is_priced_ranked_and_set_against_the_baseline(tmp_path):
    def wasteful(**fields):
        episode = conversation((10, 3000, 10), **fields)
        episode.calls[0].is_error, episode.calls[0].output = True, "Ref e4 is stale: take another"
        return episode

    run = write_arms(tmp_path, 2, base=partial(conversation, (2500,)), new=wasteful)
    large, failed = summarise(load_run(run, explain=True)).waste_of("new", None)
    assert (large.kind, large.count, large.tokens) == ("large-output", 2, 2 * 3000)
    assert large.cost_usd == pytest.approx(3000 * 3.3e-6)
    assert (large.difference.per_episode, large.difference.tokens) == (0, 2 * 3000 - 2500)
    assert (failed.tokens, failed.difference.per_episode, failed.examples[0].call) == (50 + 1060, 1, 0)
    assert "new snapshot" in failed.remedy


def test_the_wagtail_study_shows_its_repeated_error_and_its_repeated_output():
    waste = summarise(load_run(BUNDLED / "wagtail", explain=True)).waste
    failures = [each for each in waste if each.kind == "failed"]
    assert sum(each.count for each in failures) == 20
    assert sum(each.count for each in failures if "properties of null" in each.subject) == 9
    assert [each.share > 0.05 for each in waste if each.kind == "repeated-output"] == [True, True]
