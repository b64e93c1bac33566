"""Filter the board, open the candidates until one is still open, and fill in its form."""

# %%
await browser.open_or_reuse_tab(given["start_url"], wait=True)
await page.get_by_label("Team").select_option("Cloud Infrastructure")
await page.get_by_label("Location").select_option("San Francisco, CA")
candidates = page.get_by_role("listitem").filter(has_text="Full-time").get_by_role("link")
await candidates.first.wait_for()
for address in await candidates.evaluate_all("links => links.map(link => link.href)"):
    await page.goto(address)
    if await page.get_by_title("Application form").count():
        break
print(page.url)

# %%
applicant = given["applicant"]
form = page.get_by_title("Application form").content_frame
await form.get_by_label("First name").fill(applicant["first_name"])
await form.get_by_label("Last name").fill(applicant["last_name"])
await form.get_by_label("Email").fill(applicant["email"])
await form.get_by_label("Phone").fill("".join(filter(str.isdigit, applicant["phone"])))
await form.get_by_role("button", name="Continue").click()
await form.get_by_label("CV").set_input_files(given["cv"])
await form.get_by_role("combobox", name="Current city").fill(applicant["city"].split(",")[0])
await form.get_by_role("option", name=applicant["city"]).click()
band = 1 + sum(applicant["years"] >= least for least in (3, 6, 10))
await form.get_by_label("Years of experience").select_option(index=band)

# %%
import json

form = page.get_by_title("Application form").content_frame
await form.get_by_role("button", name="Continue").click()
sponsorship = "Yes" if given["applicant"]["needs_sponsorship"] else "No"
await form.get_by_role("radio", name=sponsorship).check()
await form.get_by_label("I agree").check()
await form.get_by_role("button", name="Continue").click()
await form.get_by_role("heading", name="Review").wait_for()
print(json.dumps({"job_id": page.url.rpartition("/")[2]}))
