"""Search, follow the first unsponsored card into its tab, and recalculate."""

# %%
await browser.open_or_reuse_tab(given["start_url"], wait=True)
await page.get_by_role("combobox", name="City").fill(given["city"].split(",")[0])
await page.get_by_role("option", name=given["city"]).click()
await page.get_by_label("Home type").select_option(given["kind"])
await page.get_by_label("Min price").fill(str(given["min_price"]))
await page.get_by_label("Max price").fill(str(given["max_price"]))
await page.get_by_label("Sort by").select_option(given["order"])
print(await page.get_by_role("status").filter(has_text="found").inner_text())

# %%
first = page.get_by_role("listitem").filter(has_not_text="Sponsored").first
async with page.expect_popup() as opened:
    await first.get_by_role("link").click()
tab = await browser.switch_tab(await opened.value)
await tab.wait_for_load_state()
print(await tab.get_by_role("status").filter(has_text="Total").inner_text())

# %%
import json

await page.get_by_label("Down payment (%)").fill(str(given["down_percent"]))
await page.get_by_role("button", name="Recalculate").click()
total = await page.get_by_role("status").filter(has_text=f"with {given['down_percent']}% down").inner_text()
print(json.dumps({"monthly_payment": int(total.rpartition("$")[2].replace(",", ""))}))
