# These lines open each solution; each marked part below solves the task that it names.
query = await page.locator("#query").inner_text()
quoted = query.split('"')[1::2]
area = page.locator("#area")
submit = page.get_by_role("button", name="Submit")

# %% choose-list
await area.locator("select").select_option(label=query.removeprefix("Select ").split(" from the list")[0])
await submit.click()

# %% click-button
await area.get_by_role("button", name=quoted[0], exact=True).first.click()

# %% click-checkboxes
for label in query.removeprefix("Select ").removesuffix(" and click Submit.").split(", "):
    if label != "nothing":
        await area.get_by_label(label, exact=True).check()
await submit.click()

# %% click-dialog-2
await page.get_by_role("button", name="Close" if quoted[0] == "x" else quoted[0]).click()

# %% click-link
await area.locator(".alink").get_by_text(quoted[0], exact=True).first.click()

# %% click-option
await area.get_by_label(query.split()[1], exact=True).check()
await submit.click()

# %% click-test-2
# The other button may cover any part of this one.
await area.get_by_role("button", name="ONE").press("Enter")

# %% enter-password
await area.locator("#password").fill(quoted[0])
await area.locator("#verify").fill(quoted[0])
await submit.click()

# %% enter-text
await area.get_by_role("textbox").fill(quoted[0])
await submit.click()

# %% login-user
await area.locator("#username").fill(quoted[0])
await area.locator("#password").fill(quoted[1])
await area.get_by_role("button", name="Login").click()

# %% read-table
cells = await area.get_by_role("cell").all_inner_texts()
values = dict(zip(cells[::2], cells[1::2], strict=True))
await area.get_by_role("textbox").fill(values[await page.locator("#query .bold").inner_text()])
await submit.click()

# %% simple-arithmetic
left, sign, right, _ = (await area.locator("#math-problem").inner_text()).split()
a, b = int(left), int(right)
await area.get_by_role("textbox").fill(str({"+": a + b, "-": a - b, "x": a * b}[sign]))
await submit.click()
