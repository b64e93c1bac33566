"""Scroll through the week, keeping each post as it passes, then rank."""

# %%
await browser.open_or_reuse_tab(given["start_url"], wait=True)
await page.get_by_role("article").first.wait_for()
print(await page.get_by_role("article").first.inner_text())

# %%
import json
import re
from datetime import date, timedelta

today = date.fromisoformat(await page.get_by_role("banner").locator("time").get_attribute("datetime"))
first_day = str(today - timedelta(days=6))
read = """articles => articles.map(article => ({
    id: article.querySelector("a").href.split("/").pop(),
    day: article.querySelector("time").dateTime.slice(0, 10),
    text: article.innerText,
    position: Number(article.ariaPosInSet),
}))"""
originals = {}
while not any(post["day"] < first_day for post in originals.values()):
    shown = await page.get_by_role("article").evaluate_all(read)
    for post in shown:
        if not re.search(r"^Pinned$| reposted$|^Replying to @", post["text"], re.MULTILINE):
            originals[post["id"]] = post
    last = shown[-1]["position"]  # By its number, since more posts may have arrived in the meantime.
    await page.locator(f'[aria-posinset="{last}"]').evaluate("article => article.scrollIntoView()")
    await page.locator(f'[aria-posinset="{last + 1}"]').wait_for()


def count(post, name):
    digits, suffix = re.search(rf"([\d.]+)([KM]?) {name}", post["text"]).groups()
    return round(float(digits) * {"": 1, "K": 1e3, "M": 1e6}[suffix])


week = [post for post in originals.values() if post["day"] >= first_day]
top = sorted(week, key=lambda post: -count(post, "views"))[:5]
rates = [
    100 * sum(count(p, name) for name in ("replies", "reposts", "likes")) / count(p, "views") for p in top
]
rows = [
    {"id": post["id"], "views": count(post, "views"), "engagement_rate": round(rate, 2)}
    for post, rate in zip(top, rates, strict=True)
]
print(json.dumps({"posts": rows, "average_engagement_rate": round(sum(rates) / 5, 2)}))
