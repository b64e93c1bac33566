named = {
    name for name, (seats, step_free) in (await venues()).items() if step_free and seats < given["seats"]
}
held = ""
for number, *_ in await all_rows(f"pages/{await find('News')}/"):
    words = (await form(f"pages/{number}/edit/"))["body"]
    held += words if "hold the prices" in words else ""

due = [
    event
    for event in sorted(await events(), key=lambda event: event["id"])
    if event["venue"] in named and event["status"] == "live"
    if str(event["date"]) >= given["since"] and event["title"] not in held
]


async def reprice(event):
    await visit(f"pages/{event['id']}/edit/")
    if price := float(await page.locator("#id_price").input_value()):
        raised = price + float(given["small" if price < float(given["line"]) else "large"])
        old, new = f"£{price:.2f}", f"£{raised:.2f}"
        await fill(price=raised, summary=(await page.locator("#id_summary").input_value()).replace(old, new))
        if old in await body.inner_text():
            await select(old)
            await page.keyboard.type(new, delay=10)
            await page.settle()
        assert not await publish()


# %%
for event in due[::2]:
    await reprice(event)

# %%
for event in due[1::2]:
    await reprice(event)
print("done")
