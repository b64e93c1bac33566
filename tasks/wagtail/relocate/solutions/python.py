async def toggle_lock():
    await page.get_by_role("button", name="Toggle status").click()
    async with page.expect_navigation():
        await page.locator("[data-side-panel=status] label", has_text="Lock").click()


async def move(event):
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


# This runs again before each step, so the second step finds only the events that the first has left.
in_the_room = [event for event in await events() if event["venue"] == given["closed"]]
still_to_move = [event for event in in_the_room if given["first"] <= str(event["date"]) <= given["last"]]

# %%
for event in still_to_move[:2]:
    await move(event)

# %%
for event in still_to_move:
    await move(event)
print("done")
