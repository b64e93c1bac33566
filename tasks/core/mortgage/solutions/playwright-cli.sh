# Search, follow the first unsponsored card into its tab, and recalculate.

# %%
set -e
playwright-cli open "$start_url"
playwright-cli fill "#city" "${city%%,*}"
playwright-cli run-code "page => page.getByRole('option', { name: '$city' }).click()"
playwright-cli select "#kind" "$kind"
playwright-cli fill "#min_price" "$min_price"
playwright-cli fill "#max_price" "$max_price"
playwright-cli select "#sort" "$order"
playwright-cli run-code "page => page.getByRole('status').filter({ hasText: 'found' }).innerText()"

# %%
set -e
playwright-cli run-code "async page => {
    const link = page.getByRole('listitem').filter({ hasNotText: 'Sponsored' }).first().getByRole('link');
    const [tab] = await Promise.all([page.waitForEvent('popup'), link.click()]);
    return tab.getByRole('status').filter({ hasText: 'Total' }).innerText();
}"
playwright-cli tab-select 1

# %%
set -e
playwright-cli fill "#percent" "$down_percent" --submit
total=$(playwright-cli --raw run-code \
    "page => page.getByRole('status').filter({ hasText: 'with $down_percent% down' }).innerText()")
echo "{\"monthly_payment\": $(echo "${total##*\$}" | tr -cd 0-9)}"
