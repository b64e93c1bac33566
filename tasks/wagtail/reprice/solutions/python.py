# %%
named = {
    name for name, (seats, step_free) in (await venues()).items() if step_free and seats < given["seats"]
}
held = ""
for number, *_ in await all_rows(f"pages/{await find('News')}/"):
    words = (await form(f"pages/{number}/edit/"))["body"]
    held += words if "hold the prices" in words else ""

for event in await events():
    due = event["venue"] in named and event["status"] == "live" and str(event["date"]) >= given["since"]
    if not due or event["title"] in held:
        continue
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
print("done")
