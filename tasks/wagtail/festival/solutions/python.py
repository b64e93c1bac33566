note = text((await read(f"pages/{await find(given['note'])}/view_draft/")).main)
venue, title, _, old = re.findall(r'"(.+?)"', note)

# %%
await visit("snippets/centre/venue/add/")
await fill(name=venue, seats=re.search(r"(\d+) seats", note)[1])
await page.locator("#id_step_free").check()
await submit("Save")

await visit(f"pages/add/centre/sectionpage/{await find('''What's on''')}/")
await fill(title=title)
assert not await publish()

# %%
section = await find(title)
newest_first = await all_rows(f"forms/submissions/{await find('Festival line-up')}/")
codes = next(codes for *_, stage, codes in newest_first if stage == "Agreed")
line_up = sorted((event for event in await events() if event["code"] in codes), key=lambda e: e["date"])
for event in line_up:
    await visit(f"pages/{event['id']}/move/{section}/confirm/")
    await submit("Yes, move this page")
    await visit(f"pages/{event['id']}/edit/")
    await change_venue(venue)
    assert not await publish()

again = f"{line_up[0]['title']} again"
await visit(f"pages/{line_up[0]['id']}/copy/")
await fill(new_title=again, new_slug=again.lower().replace(" ", "-"))
await submit("Copy this page")
await visit(f"pages/{await find(again)}/edit/")
await fill(date=line_up[0]["date"] + timedelta(1))
assert not await publish()

# %%
await visit(f"pages/add/centre/formpage/{await find(title)}/")
await fill(title="Stewards")
for at, (label, kind) in enumerate([("Contact", "email"), ("Shifts", "number"), ("Consent", "checkbox")]):
    assert label != "Consent" or "title" in await publish()
    await page.locator("#id_form_fields-ADD").click()
    await fill(**{f"form_fields-{at}-label": label})
    await page.locator(f"#id_form_fields-{at}-field_type").select_option(kind)
assert not await publish()
await visit(f"pages/{await find('Stewards')}/edit/")
await page.get_by_role("button", name="Toggle status").click()
await page.get_by_role("button", name="Change privacy").click()
dialog = page.get_by_role("dialog")
await dialog.get_by_role("radio", name="shared password").check()
await dialog.locator("#id_password").fill(re.search(r"password (\w+)", note)[1])
await dialog.get_by_role("button", name="Save").click()
await dialog.wait_for(state="hidden")

# %%
section = await find(title)
await visit(f"pages/{await find('Home')}/edit/")
await choose("Choose a page", title)
await submit("Save draft")
home = page.url
assert "featured_page" in await publish()
await visit(f"pages/{section}/edit/")
await page.get_by_role("tab", name="Promote").click()
await fill(search_description=title)
assert not await publish()
await page.goto(home)
assert not await publish()

number = await find(old)
path = (await read(f"pages/{number}/edit/")).select_one("a.page-status-tag")["href"]
await unpublish(number)
await visit("redirects/add/")
await fill(old_path=path)
await choose("Choose a page", title)
await submit("Create")
print("done")
