# What every solution may use. It stands in front of each step.
#
# A step is a round, which is stopped after 120 s. Keep each to about 20 s, to leave room for a busy machine.
import json
import re
from datetime import datetime, timedelta

from bs4 import BeautifulSoup

body = page.locator(".public-DraftEditor-content")


async def visit(path):
    await page.goto(given["start_url"] + path)


async def read(path):
    """A page's markup. Opening the admin's pages takes several times as long, so only writing does that."""
    if not page.url.startswith(given["start_url"]):
        await visit("")
    url = path if path.startswith("/") else given["start_url"] + path
    return BeautifulSoup(await page.evaluate("url => fetch(url).then(got => got.text())", url), "html.parser")


async def form(path):
    """The values of its inputs, by name. A checkbox has one only if it is checked."""
    inputs = (await read(path)).select("input[name]")
    return {i["name"]: i.get("value", "on" if i.has_attr("checked") else "") for i in inputs}


def text(tag):
    return " ".join((tag.select_one(".title-wrapper a[href*='/edit/']") or tag).get_text(" ").split())


async def all_rows(path):
    """The cells of a listing's every page, each row with the id in its first link."""
    listing, found = await read(path), []
    for row in listing.select("table.listing tbody tr"):
        link = row.find("a", href=re.compile(r"\d"))
        found.append([link and re.search(r"\d+", link["href"])[0], *map(text, row.select("td"))])
    more = listing.select_one(".pagination .next a[href]")
    return found + await all_rows(more["href"]) if more else found


async def events():
    found = []
    for number, _, title, *_, status, code, day, venue in await all_rows("events/"):
        day = datetime.strptime(day, "%B %d, %Y").date()
        status = status.lower().split(":")[-1].strip()
        found.append(
            {"id": number, "title": title, "status": status, "code": code, "date": day, "venue": venue}
        )
    return found


async def venues():
    """Seats and step-free access, by name."""
    found = {}
    for number, _, name, *_ in await all_rows("snippets/centre/venue/"):
        venue = await form(f"snippets/centre/venue/edit/{number}/")
        found[name] = int(venue["seats"]), bool(venue["step_free"])
    return found


async def find(title):
    return next(number for number, _, name, *_ in await all_rows(f"pages/search/?q={title}") if name == title)


async def fill(**values):
    for name, value in values.items():
        await page.locator(f"#id_{name}").fill(str(value))
        if name == "title":  # The slug is written a moment after the title is left.
            await page.locator("#id_title").blur()
            await page.wait_for_function("document.querySelector('#id_slug').value")
        if name == "date":
            await page.locator(".xdsoft_datetimepicker:visible").wait_for()
            await page.locator("#id_title").click()


async def select(words):
    await body.focus()
    await body.get_by_text(words).evaluate(
        """(span, words) => {
          const text = span.firstChild, start = text.data.indexOf(words);
          getSelection().setBaseAndExtent(text, start, text, start + words.length);
        }""",
        words,
    )
    await page.settle()


async def submit(name):
    async with page.expect_navigation():
        await page.get_by_role("button", name=name, exact=True).click()


async def publish():
    """Returns the site's objections, by field."""
    await page.locator("footer").get_by_role("button", name="More actions").click()
    await submit(re.compile("^Publish"))
    wrong = page.locator("[data-contentpath]:has(> [data-field-errors] .error-message)")
    pairs = await wrong.evaluate_all("all => all.map(f => [f.dataset.contentpath, f.textContent])")
    return dict(pairs)


async def unpublish(number):
    await visit(f"pages/{number}/unpublish/")
    await submit("Yes, unpublish it")


async def choose(button, title):
    await page.get_by_role("button", name=button).click()
    await pick(title)


async def pick(title):
    dialog = page.get_by_role("dialog")
    await dialog.get_by_role("textbox").first.fill(title)
    await page.settle()
    await dialog.get_by_role("link", name=title, exact=True).first.click()
    await dialog.wait_for(state="hidden")


async def change_venue(name):
    await page.locator("#id_venue-chooser").get_by_role("button", name="Actions").click()
    await page.get_by_role("button", name="Choose another venue").click()
    await page.get_by_role("dialog").get_by_role("link", name=name, exact=True).click()
    await page.get_by_role("dialog").wait_for(state="hidden")
