"""Read the ledger once, keep it in the tab, and work out each question as it appears."""

# %% Load every page
await browser.open_or_reuse_tab(given["start_url"], wait=True)
rows = []
while True:
    position = await page.get_by_role("status").filter(has_text="Page").inner_text()
    rows += await page.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    _, current, _, last = position.split()
    if current == last:
        break
    await page.get_by_role("button", name="Next").click()
await page.evaluate("rows => { window.kept = rows; }", rows)
print(len(rows), "entries")

# %% Answer the questions
import json
import re
from collections import Counter, namedtuple
from datetime import datetime

Entry = namedtuple("Entry", "customer region issued due status cents")


def day(text):
    return datetime.strptime(text, "%d %b %Y")


def cents(text):
    return int(re.sub(r"\D", "", text)) * (-1 if text.startswith("(") else 1)


today = day(await page.locator("header time").inner_text())
entries = [
    Entry(customer, region, day(issued), day(due), status, cents(amount))
    for _, customer, region, issued, due, status, amount in await page.evaluate("window.kept")
    if status != "Void"
]


def work_out(question):
    if found := re.search(r"issued in (\w+ \d+) in the (\w+)", question):
        return sum(e.cents for e in entries if (f"{e.issued:%B %Y}", e.region) == found.groups()) / 100
    if found := re.search(r"more than (\d+) days", question):
        return sum(
            e.status == "Open" and e.cents > 0 and (today - e.due).days > int(found[1]) for e in entries
        )
    if found := re.search(r"paid entries in the (\w+)", question):
        totals = Counter()
        for e in entries:
            if (e.status, e.region) == ("Paid", found[1]):
                totals[e.customer] += e.cents
        return max(sorted(totals), key=totals.get)
    own = [e for e in entries if e.customer == question.split('"')[1]]
    if "largest invoice" in question:
        invoices = [e.cents for e in own if e.cents > 0]
        return (max(invoices) - min(invoices)) / 100
    return sum(e.cents for e in own if e.status == "Open") / 100


for number in range(1, 6):
    await page.get_by_role("heading", name=f"Question {number} of").wait_for()
    reply = work_out(await page.locator("#question").inner_text())
    if number < 5:
        await page.get_by_label("Your reply").fill(str(reply))
        await page.get_by_role("button", name="Send reply").click()
print(json.dumps({"answer": reply}))
