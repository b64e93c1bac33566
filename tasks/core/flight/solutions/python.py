"""Search, compare every fare of the airline's nonstops, and check out as far as the payment."""

# %%
from datetime import date

day = date.fromisoformat(given["day"])
await browser.open_or_reuse_tab(given["start_url"], wait=True)
await page.get_by_label("One way").check()
for label, code in (("From", "JFK"), ("To", "MIA")):
    await page.get_by_role("combobox", name=label, exact=True).fill(code)
    await page.get_by_role("option", name=f"({code})").click()
await page.get_by_label("Depart").click()
calendar = page.get_by_role("dialog")
while await calendar.get_by_role("heading").inner_text() != f"{day:%B %Y}":
    await calendar.get_by_role("button", name="Next month").click()
await calendar.get_by_role("button", name=f"{day:%B} {day.day}, {day.year}").click()
await page.get_by_role("button", name="Search").click()
print(await page.get_by_role("status").filter(has_text="found").inner_text())

# %%
await page.get_by_label("Airline").select_option(given["airline"])
await page.get_by_label("Nonstop only").check()
fares = page.get_by_role("button").filter(has_text="$")
await fares.first.wait_for()
prices = [int(text.rpartition("$")[2]) for text in await fares.all_inner_texts()]
await fares.nth(prices.index(min(prices))).click()
await page.get_by_label("No, I will travel without it").check()

# %%
import json
import re
from datetime import date

passenger = given["passenger"]
await page.get_by_role("button", name="Continue").click()
await page.get_by_label("First name").fill(passenger["first_name"])
await page.get_by_label("Last name").fill(passenger["last_name"])
await page.get_by_label("Date of birth").fill(f"{date.fromisoformat(passenger['born']):%m/%d/%Y}")
await page.get_by_label("Email").fill(passenger["email"])
await page.get_by_role("button", name="Continue").click()
await page.get_by_role("heading", name="Payment").wait_for()
trip = await page.get_by_role("complementary").inner_text()
flight, total = re.search(r"\b[A-Z]{2} \d+", trip)[0], re.search(r"Total\s+\$([\d.]+)", trip)[1]
print(json.dumps({"flight": flight, "total": float(total)}))
