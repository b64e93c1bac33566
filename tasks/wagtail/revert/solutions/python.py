# %%
async def redirect(path, link):
    await visit("redirects/add/")
    await fill(old_path=path, redirect_link=link)
    await page.locator("#id_is_permanent").uncheck()
    await submit("Create")


def field(label):
    return page.locator("input").and_(page.get_by_label(label))


for number, *_ in await all_rows(f"pages/{await find(given['section'])}/"):
    await visit(f"pages/{number}/edit/")
    if "staging" in await page.locator("#id_booking_link").input_value():
        break
await visit(f"pages/{number}/history/")
comparisons = []
for row in await page.locator("table.listing tr", has_text="Draft saved").all():
    await row.get_by_role("button", name="Actions").click()
    link = row.get_by_role("link", name="Compare with previous version")
    comparisons.append((await link.evaluate("a => a.href"), await row.locator("td").nth(1).inner_text()))
    await page.keyboard.press("Escape")
for url, editor in comparisons:
    await page.goto(url)
    if await page.locator(".addition", has_text="staging").count():
        print(json.dumps({"editor": editor.strip()}))
        break
changed = {cells[1].rstrip(":") for cells in await rows()} - {"Body"}
before = re.search(r"(\d+)\.\.\.", url)[1]

await visit(f"pages/{number}/revisions/{before}/revert/")
values = {label: await field(label).input_value() for label in changed}
cut = body.locator("[data-block]").nth(1)
sentence, bold = await cut.inner_text(), await cut.locator("[style*=bold]").inner_text()

await page.goto(comparisons[0][0])
((_, pending, _),) = await rows()
pending, live = pending.rstrip(":"), re.search(r"(\d+)\.\.\.", page.url)[1]
await visit(f"pages/{number}/revisions/{live}/revert/")
values[pending] = await field(pending).input_value()
await visit(f"pages/{number}/edit/")
drafted = await field(pending).input_value()
for label, value in values.items():
    await field(label).fill(value)
await body.locator("[data-block]").first.click()
await page.keyboard.press("End")
await page.keyboard.type(f"\n{sentence}", delay=10)
await select(bold)
await page.keyboard.press("ControlOrMeta+b")
await page.settle()
assert "title tag" in (await publish())["booking_link"]
await page.get_by_role("tab", name="Promote").click()
await fill(seo_title=await page.locator("#id_title").input_value())
await submit("Save draft")
await redirect(re.search(r"/book/[\w-]+", (await publish())["booking_link"])[0], values["Booking link"])
await visit(f"pages/{number}/edit/")
assert not await publish()

await visit(f"pages/{number}/edit/")
await field(pending).fill(drafted)
await field("Booking link").hover()
await page.locator("[data-contentpath=booking_link]").get_by_role("button", name="Add comment").click()
await page.get_by_placeholder("Enter your comments").fill(given["comment"])
await page.get_by_role("button", name="Comment", exact=True).click()
await submit("Save draft")
