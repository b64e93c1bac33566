# What every solution may use. It stands in front of each step.
import json
import re
from datetime import datetime, timedelta

body = page.locator(".public-DraftEditor-content")


async def visit(path):
    await page.goto(given["start_url"] + path)


async def rows():
    """The cells of the table on show, each row with the id in its first link."""
    return await page.locator("table.listing tbody tr").evaluate_all(
        """rows => rows.map(row => [row.querySelector('a')?.pathname.match(/\\d+/)?.[0],
                                    ...[...row.cells].map(cell => cell.innerText.trim())])"""
    )


async def all_rows(path):
    await visit(path)
    found = await rows()
    while await (more := page.locator(".pagination .next a[href]")).count():
        await page.goto(await more.evaluate("link => link.href"))
        found += await rows()
    return found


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
        await visit(f"snippets/centre/venue/edit/{number}/")
        seats = int(await page.locator("#id_seats").input_value())
        found[name] = seats, await page.locator("#id_step_free").is_checked()
    return found


async def find(title):
    await visit(f"pages/search/?q={title}")
    link = page.locator("table.listing").get_by_role("link", name=title, exact=True).first
    return re.search(r"\d+", await link.get_attribute("href"))[0]


async def fill(**values):
    for name, value in values.items():
        await page.locator(f"#id_{name}").fill(str(value))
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
