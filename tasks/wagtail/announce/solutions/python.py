# %%
event = next(event for event in await events() if event["code"] == given["code"])
await visit(f"pages/add/centre/newspage/{await find('News')}/")
await fill(title=given["title"], date=given["date"], summary=given["summary"])

await page.get_by_role("button", name="Choose an image").click()
dialog = page.get_by_role("dialog")
await dialog.get_by_role("tab", name="Upload").click()
await dialog.locator("input[type=file]").set_input_files(given["poster"])
await dialog.get_by_role("textbox", name="Title").fill(given["image_title"])
await dialog.get_by_role("button", name="Upload").click()
await dialog.wait_for(state="hidden")
await choose("Choose a page", event["title"])

body = page.locator(".public-DraftEditor-content")
await body.click()
lines = [f"## {given['heading']}", given["sentence"], f"- {given['points'][0]}", *given["points"][1:]]
await body.press_sequentially("\n".join(lines), delay=10)


async def select(words):
    await body.get_by_text(words).evaluate(
        """(span, words) => {
          const text = span.firstChild, start = text.data.indexOf(words);
          getSelection().setBaseAndExtent(text, start, text, start + words.length);
        }""",
        words,
    )
    await page.settle()


await select(given["bold"])
await page.keyboard.press("ControlOrMeta+b")
await select(given["link"])
await page.keyboard.press("ControlOrMeta+k")
await pick("Access")
assert not await publish()
print("done")
