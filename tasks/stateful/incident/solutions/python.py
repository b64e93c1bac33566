"""Read the catalog once, then follow the notes. The patterns are those that a reader meets on the way."""

# %% Look at the alerts
await browser.open_or_reuse_tab(given["start_url"], wait=True)
print(await page.get_by_role("row", name=given["incident"]).inner_text())

# %% Follow the trail
import re


async def table(name):
    rows = page.get_by_role("table", name=name).locator("tbody tr")
    await rows.first.wait_for()
    return await rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def milliseconds(text):
    figure, unit = text.split()
    return float(figure) * (1000 if unit == "s" else 1)


service = next(row[2] for row in await table("Alerts") if row[0] == given["incident"])
await page.get_by_role("link", name="Service catalog").click()
catalog = await table("Services")
while True:
    await page.goto(f"{given['start_url']}services/{service}")
    notes = page.get_by_role("article").filter(has_text=given["incident"])
    note = await notes.last.locator("p").inner_text()
    if found := re.search(r"come from (\w+)", note):
        service = found[1]
    elif found := re.search(r"port (\d+)", note):
        service = next(row[0] for row in catalog if row[3] == found[1])
    elif found := re.search(r"the (\w+) that team (\w+)", note):
        service = next(row[0] for row in catalog if tuple(row[1:3]) == found.groups())
    elif "slowest dependency" in note:
        await page.get_by_role("tab", name="Dependencies").click()
        service = max(await table("Dependencies"), key=lambda row: milliseconds(row[3]))[0]
    else:
        break
print(note)

# %% Find the last deploy before it began
import json
import re

note = await page.get_by_role("article").filter(has_text=given["incident"]).last.locator("p").inner_text()
began = re.search(r"began at (\d\d:\d\d)", note)[1]
await page.get_by_role("tab", name="Deploys").click()
await page.settle()
lines = await page.get_by_role("table", name="Deploys").locator("tbody tr").all_inner_texts()
rows = [line.split("\t") for line in lines]
deploy = next(row[0] for row in rows if row[1][-5:] < began and row[2:] == ["production", "Succeeded"])
print(json.dumps({"service": page.url.rpartition("/")[2], "deploy": deploy}))
