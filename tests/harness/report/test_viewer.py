"""The report's list and transcripts, as a reader works in them in a real browser."""

import io
from functools import partial

import pytest
from PIL import Image, ImageStat
from playwright.sync_api import expect, sync_playwright

from bimode.harness.record import CheckResult, Round
from bimode.harness.report import transcripts
from bimode.harness.report.writing import write_report
from bimode.runtime import chromium
from tests.harness.analysis.conversations import conversation, counted, write_arms

pytestmark = pytest.mark.slow


def playing(arm, seed):
    """Seed 2 of the new arm fails, seed 3 prints far more, and seed 4 uses a shell of its own."""
    about = {"arm": arm, "seed": seed, "task": "jobs" if seed > 20 else "shop"}
    if arm == "base" or seed not in (2, 3, 4):
        return conversation(**about)
    if seed == 2:
        return conversation(
            checks=[CheckResult(name="price", passed=False, detail="it is 7, not 9")], **about
        )
    if seed == 3:
        return conversation((400, 9000), answer="A needle (in hay).", **about)
    return counted(journal=[Round(code=f"print({n})") for n in range(3)], flags=["own-tools"], **about)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium.find())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    run = write_arms(tmp_path_factory.mktemp("run"), 25, base=playing, new=playing)
    write_report(run, out := tmp_path_factory.mktemp("elsewhere"))
    return out / "report.html"


@pytest.fixture
def page(browser, report):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert not errors


def first_row(page):
    return page.locator("#rows tbody th").first


def headings(page):
    return page.locator("#viewer .pair").first.locator("h3")


def test_failures_come_first_and_a_failed_episode_opens_with_its_reason(page):
    expect(page.locator("#rows tbody th").nth(1)).to_have_text("shop · seed 3 · new")
    first_row(page).get_by_role("link", name="shop · seed 2 · new").click()
    reason = page.locator("#viewer .pair").first.locator(".reason")
    expect(reason).to_have_text('Failed: the check "price" failed (it is 7, not 9).')
    expect(reason).to_be_in_viewport()


def test_the_list_is_sorted_filtered_and_paged_and_a_reload_keeps_it(page):
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#rows tbody tr")).to_have_count(5)
    page.locator("#rows thead").get_by_role("link", name="tokens").click()
    expect(first_row(page)).to_have_text("shop · seed 3 · new")
    page.select_option("#list", "episodes")
    page.select_option("#only", "failed")
    page.reload()
    expect(page.locator("#rows tbody th")).to_have_text(["shop · seed 2 · new"])
    expect(page.locator("#list")).to_have_value("episodes")


def test_a_search_finds_text_in_any_transcript_and_marks_it(page):
    page.fill("#search", "NEEDLE (in")
    expect(page.locator("#rows tbody th")).to_have_text(["shop · seed 3 · new"])
    first_row(page).get_by_role("link").click()
    page.reload()
    expect(page.locator("#viewer mark")).to_have_text(["needle (in"])


def test_the_chosen_task_survives_a_reload_the_contents_and_leaving_and_back_undoes_it(page, report):
    page.select_option("#task", "shop")
    page.select_option("#left", label="base · seed 7 · repeat 1 · succeeded")
    page.get_by_role("navigation").get_by_role("link", name="Waste").click()
    page.wait_for_url("**at=waste*")
    page.reload()
    page.goto((report.parent / "figures" / "forest.svg").as_uri())
    page.go_back()
    expect(page.locator("#task")).to_have_value("shop")
    expect(headings(page)).to_contain_text(["base · seed 7", "new · seed 7"])
    for _ in range(3):
        page.go_back()
    expect(page.locator("#task")).to_have_value("jobs")
    expect(headings(page)).to_contain_text(["base · seed 21", "new · seed 21"])


def test_an_example_of_waste_opens_at_its_call_with_its_size(page):
    page.locator("#waste").get_by_role("link", name="shop seed 3 new, call 2").click()
    expect(page.locator("#viewer .chosen")).to_contain_text("new, call 2")
    expect(page.locator("#viewer .chosen")).to_be_in_viewport()
    expect(page.locator("#viewer .waste-case")).to_have_text(["Printed over 2,000 tokens"])
    expect(page.get_by_text("Output: 36,000 characters, 9,000 tokens")).to_be_visible()


def test_an_episode_with_tools_of_its_own_shows_its_rounds(page, report):
    page.goto(f"{report.as_uri()}#left=shop_s4_r1_new")
    expect(page.locator("#viewer .pair > :first-child pre.input")).to_have_text(
        [f"print({n})" for n in range(3)]
    )


def test_an_address_that_names_no_episode_says_so(page, report):
    page.goto(f"{report.as_uri()}#left=gone&sort=nothing&page=x")
    expect(page.get_by_text("This report has no episode gone")).to_be_visible()


def test_a_shortened_episode_names_a_file_that_exists_from_where_the_page_is(page, report):
    page.goto(f"{report.as_uri()}#left=shop_s3_r1_new")
    path = page.get_by_text("All of it is in").inner_text().partition("All of it is in ")[2]
    assert len((report.parent / path).read_text()) > 36_000 > transcripts._CLIPS[0]


def test_a_phone_shows_the_verdict_its_cause_its_limits_and_the_whole_plot(page):
    page.set_viewport_size({"width": 390, "height": 844})
    for part in (".headline", ".cause", ".warnings"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    plot = page.locator("#verdict img")
    page.wait_for_function("plot => plot.naturalWidth < 450", arg=plot.element_handle())
    assert plot.bounding_box()["width"] <= 390 >= page.evaluate("document.documentElement.scrollWidth")


def test_dark_mode_is_dark_in_the_plots_too(page):
    page.emulate_media(color_scheme="dark")
    for shot in (page.screenshot(), page.locator("#verdict img").screenshot()):
        grey = Image.open(io.BytesIO(shot)).convert("L")
        assert ImageStat.Stat(grey).median[0] < 50 and grey.getextrema()[1] > 180


def test_the_token_figure_adds_up_to_the_providers_counts_when_a_system_prompt_grows(tmp_path):
    run = write_arms(tmp_path, 2, base=conversation, new=partial(conversation, first=2400))
    base, new = write_report(run, run).arms
    assert (
        [sum(arm.token_split.values()) for arm in (base, new)]
        == [4500, 8700]
        == [base.means["tokens"], new.means["tokens"]]
    )
    assert "<!-- first request -->" in (run / "figures" / "tokens.svg").read_text()
