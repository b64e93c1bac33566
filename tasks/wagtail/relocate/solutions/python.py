# %%
async def toggle_lock():
    await page.get_by_role("button", name="Toggle status").click()
    async with page.expect_navigation():
        await page.locator("[data-side-panel=status] label", has_text="Lock").click()


for event in await events():
    if event["venue"] != given["closed"] or not given["first"] <= str(event["date"]) <= given["last"]:
        continue
    await visit(f"pages/{event['id']}/edit/")
    if locked := await page.locator(".messages").get_by_role("button", name="Unlock").count():
        async with page.expect_navigation():
            await page.locator(".messages").get_by_role("button", name="Unlock").click()
    await change_venue(given["venue"])
    while objections := await publish():
        if "places" in objections:
            await fill(places=re.search(r"only (\d+)", objections["places"])[1])
        if "summary" in objections:
            await fill(summary=event["title"])
        if "date" in objections:
            event["date"] += timedelta(1)
            await fill(date=event["date"])
    if locked:
        await visit(f"pages/{event['id']}/edit/")
        await toggle_lock()
print("done")
