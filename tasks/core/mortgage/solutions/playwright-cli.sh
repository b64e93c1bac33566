# Search, follow the first unsponsored card into its tab, and recalculate.
# Each of its commands starts Node, so all of the work goes into one.

# %%
set -e
playwright-cli open
total=$(playwright-cli --raw run-code "async page => {
    await page.goto('$start_url');
    await page.locator('#city').fill('${city%%,*}');
    await page.getByRole('option', { name: '$city' }).click();
    await page.locator('#kind').selectOption('$kind');
    await page.locator('#min_price').fill('$min_price');
    await page.locator('#max_price').fill('$max_price');
    await page.locator('#sort').selectOption('$order');
    await page.getByRole('status').filter({ hasText: 'found' }).waitFor();
    const link = page.getByRole('listitem').filter({ hasNotText: 'Sponsored' }).first().getByRole('link');
    const [tab] = await Promise.all([page.waitForEvent('popup'), link.click()]);
    await tab.getByRole('status').filter({ hasText: 'Total' }).waitFor();
    await tab.locator('#percent').fill('$down_percent');
    await tab.getByRole('button', { name: 'Recalculate' }).click();
    return tab.getByRole('status').filter({ hasText: 'with $down_percent% down' }).innerText();
}")
echo "{\"monthly_payment\": $(echo "${total##*\$}" | tr -cd 0-9)}"
