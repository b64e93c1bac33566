// Search, follow the first unsponsored card into its tab, and recalculate.

// %%
await browser.openOrReuseTab(given.start_url, { wait: true });
await page.getByRole("combobox", { name: "City" }).fill(given.city.split(",")[0]);
await page.getByRole("option", { name: given.city }).click();
await page.getByLabel("Home type").selectOption(given.kind);
await page.getByLabel("Min price").fill(String(given.min_price));
await page.getByLabel("Max price").fill(String(given.max_price));
await page.getByLabel("Sort by").selectOption(given.order);
console.log(await page.getByRole("status").filter({ hasText: "found" }).innerText());

// %%
const first = page.getByRole("listitem").filter({ hasNotText: "Sponsored" }).first();
const [opened] = await Promise.all([page.waitForEvent("popup"), first.getByRole("link").click()]);
const tab = await browser.switchTab(opened);
await tab.waitForLoadState();
console.log(await tab.getByRole("status").filter({ hasText: "Total" }).innerText());

// %%
await page.getByLabel("Down payment (%)").fill(String(given.down_percent));
await page.getByRole("button", { name: "Recalculate" }).click();
const total = await page.getByRole("status").filter({ hasText: `with ${given.down_percent}% down` }).innerText();
console.log(JSON.stringify({ monthly_payment: Number(total.split("$").at(-1).replaceAll(",", "")) }));
