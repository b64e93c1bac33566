# %%
rooms, known, sent = await venues(), await events(), []
for title in (given["form"], given["cancelling"]):
    for _, _, at, email, typed, *places in await all_rows(f"forms/submissions/{await find(title)}/"):
        event = next(e for e in known if typed.upper() in (e["code"], e["code"][3:], e["title"].upper()))
        at = at.replace("noon", "12 pm").replace("midnight", "12 am").replace(".", "").split(", ")
        day = datetime.strptime(f"{at[0][:3]} {at[0].split()[1]} {at[1]}", "%b %d %Y")
        hour = int(re.match(r"\d+", at[2])[0]) % 12 + 12 * at[2].endswith("pm")
        sent.append((day + timedelta(hours=hour), email, known.index(event), sum(map(int, places))))

asked = {}
for (_, index), places in {(email, index): places for _, email, index, places in sorted(sent)}.items():
    asked[index] = asked.get(index, 0) + places
excess = {}
for index, places in asked.items():
    event = known[index]
    words = (await form(f"pages/{event['id']}/edit/"))["body"]
    held = sum(map(int, re.findall(r"hold back (\d+)", words)))
    excess[event["code"]] = places - rooms[event["venue"]][0] + held
code = max(excess, key=excess.get)
print(json.dumps({"event": code, "places_over": excess[code]}))
