# %%
async def redirect(path, link):
    await visit("redirects/add/")
    await fill(old_path=path, redirect_link=link)
    await page.locator("#id_is_permanent").uncheck()
    await submit("Create")


async def versions(comparison):
    """The fields of the two revisions that it compares."""
    numbers = re.search(r"(\d+)\.\.\.(\d+)", comparison).groups()
    return [await form(f"pages/{number}/revisions/{each}/revert/") for each in numbers]


def differing(old, new):
    return [name for name in ("phone", "email", "hours", "booking_link", "deposit") if old[name] != new[name]]


for number, *_ in await all_rows(f"pages/{await find(given['section'])}/"):
    if "staging" in (await form(f"pages/{number}/edit/"))["booking_link"]:
        break
edits = []
for row in (await read(f"pages/{number}/history/?action=wagtail.edit")).select("table.listing tbody tr"):
    if link := row.find("a", string=re.compile("Compare with previous")):
        edits.append((link["href"], text(row.select("td")[1])))
for comparison, editor in edits:
    if any("staging" in added.text for added in (await read(comparison)).select(".addition")):
        print(json.dumps({"editor": editor}))
        break
good, broken = await versions(comparison)
live, draft = await versions(edits[0][0])
cut = json.loads(good["body"])["blocks"][1]
(style,) = cut["inlineStyleRanges"]
sentence, bold = cut["text"], cut["text"][style["offset"] :][: style["length"]]

await visit(f"pages/{number}/edit/")
await fill(**{name: good[name] for name in differing(good, broken)})
await fill(**{name: live[name] for name in differing(live, draft)})
await body.locator("[data-block]").first.click()
await page.keyboard.press("End")
await page.keyboard.type(f"\n{sentence}", delay=10)
await select(bold)
await page.keyboard.press("ControlOrMeta+b")
await page.settle()
assert "title tag" in (await publish())["booking_link"]
await page.get_by_role("tab", name="Promote").click()
await fill(seo_title=good["title"])
await submit("Save draft")
await redirect(re.search(r"/book/[\w-]+", (await publish())["booking_link"])[0], good["booking_link"])
await visit(f"pages/{number}/edit/")
assert not await publish()

await visit(f"pages/{number}/edit/")
await fill(**{name: draft[name] for name in differing(live, draft)})
await page.locator("#id_booking_link").hover()
await page.locator("[data-contentpath=booking_link]").get_by_role("button", name="Add comment").click()
await page.get_by_placeholder("Enter your comments").fill(given["comment"])
await page.get_by_role("button", name="Comment", exact=True).click()
await submit("Save draft")
