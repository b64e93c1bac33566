# %%
async def upload(file, title):
    dialog = page.get_by_role("dialog")
    await dialog.get_by_role("tab", name="Upload").click()
    await dialog.get_by_role("textbox", name="Title").fill(title)
    await dialog.locator("input[type=file]").set_input_files(file)
    await dialog.get_by_role("button", name="Upload").click()
    await dialog.wait_for(state="hidden")


event = next(event for event in await events() if event["code"] == given["code"])
for number, *_ in await all_rows(f"pages/{await find('News')}/"):
    if (await form(f"pages/{number}/edit/"))["slug"] == given["slug"]:
        await visit(f"pages/{number}/edit/")
        await page.get_by_role("tab", name="Promote").click()
        await fill(slug=f"{given['slug']}-old")
        await submit("Save draft")
await visit(f"pages/add/centre/newspage/{await find('News')}/")
await fill(title=given["title"], date=given["date"], summary=given["summary"])

await page.get_by_role("button", name="Choose an image").click()
await upload(given["poster"], given["image_title"])
await choose("Choose a page", event["title"])

await body.click()
lines = [f"## {given['heading']}", given["sentence"], f"- {given['points'][0]}", *given["points"][1:]]
await page.keyboard.type("\n".join(lines), delay=10)
await select(given["bold"])
await page.keyboard.press("ControlOrMeta+b")
await select(given["link"])
await page.keyboard.press("ControlOrMeta+k")
await pick("Access")
await select(given["plan_link"])
await page.get_by_role("toolbar").get_by_role("button", name="Document").click()
await upload(given["plan"], given["plan_title"])
# The editor copies its text into the form 250 ms after the last change, and Save does not wait for that.
await page.wait_for_function("document.querySelector('#id_body').value.includes('DOCUMENT')")
await page.get_by_role("tab", name="Promote").click()
await fill(slug=given["slug"], search_description=given["search_description"])
await submit("Save draft")

# %%
dates = {}
for number, *_ in await all_rows(f"pages/{await find('News')}/"):
    if not (news := await form(f"pages/{number}/edit/"))["slug"].startswith(given["slug"]):
        dates[number] = news["date"]
draft, image = page.url, await page.locator("#id_image").input_value()
assert "image" in await publish()
await visit(f"images/{image}/")
await fill(description="Poster")
await submit("Save")
await page.goto(draft)
assert "date" in await publish()
await unpublish(min(dates, key=dates.get))
await page.goto(draft)
assert not await publish()

await visit(f"pages/{await find('News')}/edit/")
await choose("Choose a page", given["title"])
assert not await publish()
print("done")
