"""report.html in a real browser."""

import base64
import io

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from bimode.harness.analysis.ledger import build_ledger
from bimode.harness.analysis.unit_prices import UnitPrices
from bimode.harness.record import Call, Divergence, Round
from bimode.harness.report import transcripts
from bimode.harness.report.writing import publish
from bimode.runtime import chromium
from tests.harness.analysis.synthetic import episode, rows, write_run

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!-- $x^{"


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    Image.new("RGB", (64, 48)).save(encoded := io.BytesIO(), "JPEG")
    picture = base64.b64encode(encoded.getvalue()).decode()
    records = rows(
        seeds=3,
        calls=[Call(tool="shell", arguments={"command": "print(1)"}, output=MARKUP, images=["a"])],
        images=[{"id": "a", "media_type": "image/jpeg", "width": 64, "height": 48, "data": picture}],
        divergences=[Divergence(call=0, recorded=MARKUP, replayed="other")],
        screenshot=picture,
        model=MARKUP,
    )
    named = [row | {"task": row["task"].replace("shop", MARKUP)} for row in records]
    for row in named:
        starts = [Call(tool="terminal", control=True)] * (row["arm"] == "repl")
        row["calls"] = starts + row["calls"]
        row["journal"] = [Round(code="1", status="timeout", exec_s=2, call=len(starts))]
    path = write_run(tmp_path_factory.mktemp("page"), named)
    publish(path)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium.find()).new_page()
        events = []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.goto((path / "report.html").as_uri())
        page.wait_for_selector("#viewer img")
        yield page, events


def test_it_opens_offline_with_the_verdict_and_every_picture(opened):
    page, events = opened
    expect(page.locator(".headline")).to_contain_text("fewer rounds")
    assert [event for event in events if not event.startswith(("data:", "blob:"))] == [page.url]
    decoded = "Promise.all([...document.images].map(i => i.decode().then(() => i.naturalWidth > 0)))"
    assert page.evaluate(decoded) == [True] * 7
    expect(page.get_by_alt_text("An image that the agent was shown")).to_have_count(2)


def test_text_from_pages_and_models_stays_text(opened):
    page, _ = opened
    expect(page.locator("#viewer pre.input + pre").first).to_have_text(MARKUP)
    expect(page.locator("#accounts pre").first).to_contain_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0


def test_choosing_an_episode_brings_its_pair_alongside(opened):
    page, _ = opened
    page.select_option("#task", "jobs")
    page.select_option("#left", label="repl · seed 3 · repeat 1 · succeeded")
    headings = page.locator("#viewer .pair").first.locator("h3")
    expect(headings).to_contain_text(["repl · seed 3", "heredoc · seed 3"])
    expect(page.locator("#viewer li").first).to_have_text("Passed: the right answer")


def test_rounds_line_up_though_the_repl_had_to_be_started_and_each_says_how_it_ended(opened):
    page, _ = opened
    start, first = (page.locator("#viewer .pair").nth(row) for row in (1, 2))
    expect(start.locator("h3")).to_contain_text(["repl, call 1: terminal (control)"])
    expect(first.locator("h3")).to_contain_text(["repl, call 2: shell", "heredoc, call 1: shell"])
    expect(first.get_by_text("Round 1 timed out after 2.0 s.")).to_have_count(2)


@pytest.mark.parametrize("width", [360, 1400])
def test_the_page_never_scrolls_sideways(opened, width):
    page, _ = opened
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_transcripts_past_the_budget_are_shortened_and_marked(monkeypatch):
    monkeypatch.setattr(transcripts, "BUDGET", 2000)
    packer = transcripts.Transcripts(1)
    long = Call(tool="shell", output=" ".join(map(str, range(5000))))
    made = episode(rows()[0] | {"calls": [long], "screenshot": "AAAA" * 5000})
    packer.add(made, build_ledger(made, UnitPrices(0, 0, 0)), [])
    assert len(packer.packed[0]) < 2000 * 4 / 3
    assert packer.index[0][-1] is True
