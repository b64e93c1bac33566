# %%
for event in await events():
    if (event["venue"], event["status"]) == (given["venue"], "live") and str(event["date"]) >= given["since"]:
        await visit(f"pages/{event['id']}/edit/")
        if price := float(await page.locator("#id_price").input_value()):
            await fill(price=price + float(given["small" if price < float(given["line"]) else "large"]))
            assert not await publish()
print("done")
