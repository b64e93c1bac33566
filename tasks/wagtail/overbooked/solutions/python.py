# %%
seats = {}
for number, _, name, *_ in await all_rows("snippets/centre/venue/"):
    await visit(f"snippets/centre/venue/edit/{number}/")
    seats[name] = int(await page.locator("#id_seats").input_value())
excess = {event["code"]: -seats[event["venue"]] for event in await events()}

oldest_first = await all_rows(f"forms/submissions/{await find(given['form'])}/?order_by=submit_time")
for (_, code), places in {(email, code): places for *_, email, code, places in oldest_first}.items():
    excess[code] += int(places)
code = max(excess, key=excess.get)
print(json.dumps({"event": code, "places_over": excess[code]}))
