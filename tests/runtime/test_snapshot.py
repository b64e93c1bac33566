"""Snapshots are compact and complete, and their refs outlive the call."""

import json
import re

from tests.modes.driving import browser, printed

PAGE = """<main><h1>Shop</h1><p>Some <b>bold</b> text</p><p hidden>invisible</p>
<label>Name <input value="Ada" required></label><input type=checkbox checked aria-label=Gift>
<select aria-label=Size><option>S<option selected>L</select><button disabled>Pay</button>
<button aria-expanded=true>Menu</button><div contenteditable>Notes</div>
<table><tr><th>Item<th>Price<tr><td>Lamp<td><a href=/buy>Buy</a></table>
<iframe srcdoc="<button onclick='this.textContent=`Framed!`'>Framed</button>"></iframe><div id=host></div>
<form aria-label=Coupon><button type=button onclick="this.remove()">Vanish</button></form></main>
<script>host.attachShadow({mode: 'open'}).innerHTML = '<button>Shadowed</button>'</script>"""


def ref(snapshot, name):
    return re.search(rf'"{name}" \[(\w+)\]', snapshot)[1]


def opened(env, serve):
    return printed(env, f"await browser.open_or_reuse_tab({serve(PAGE)!r})\nawait page.snapshot()")


def test_it_keeps_all_text_and_every_control_with_its_state(env, serve):
    snapshot = re.sub(r"\[(f\d+)?e\d+\]", "[ref]", opened(env, serve))
    for line in (
        'h1 "Shop"',
        "Some bold text",
        'textbox "Name" [ref] [required]: Ada',
        'checkbox "Gift" [ref] [checked]',
        'option "L" [selected]',
        'button "Pay" [ref] [disabled]',
        'button "Menu" [ref] [expanded]',
        "editable [ref]: Notes",
        "row: Item | Price",
        'row: Lamp | link "Buy" [ref]',
        'button "Framed" [ref]',
        'button "Shadowed" [ref]',
    ):
        assert line in snapshot
    assert "invisible" not in snapshot
    assert snapshot.count("Name") == 1


def test_refs_work_in_later_calls_and_stale_ones_fail_at_once(env, serve):
    snapshot = opened(env, serve)
    framed, vanish = ref(snapshot, "Framed"), ref(snapshot, "Vanish")
    click = "await page.get_by_ref({!r}).click(timeout=0)".format  # With no timeout, waiting would never end.
    assert printed(env, f"{click(framed)}\nawait page.get_by_ref({framed!r}).inner_text()") == "'Framed!'"
    printed(env, click(vanish))
    assert f"Ref {vanish} is stale" in browser(env, code=click(vanish)).stderr
    printed(env, "await page.reload()\nawait page.snapshot()")
    for old in (framed, ref(snapshot, "Menu")):
        assert f"Ref {old} is stale" in browser(env, code=click(old)).stderr


def test_scoped_and_changed_views_keep_earlier_refs_valid(env, serve):
    snapshot = opened(env, serve)
    for scope in (repr(ref(snapshot, "Coupon")), "'form'", "page.get_by_role('form')"):
        scoped = printed(env, f"print(await page.snapshot({scope}))")
        assert "Vanish" in scoped
        assert "Shop" not in scoped
    code = f"await page.get_by_ref({ref(snapshot, 'Name')!r}).fill('Bo')\nawait page.snapshot(changes=True)"
    changed = [line for line in printed(env, code).splitlines() if line[0] in "+-"]
    assert [(line[0], line.split(": ")[1]) for line in changed] == [("-", "Ada"), ("+", "Bo")]
    assert printed(env, "await page.snapshot(changes=True)") == "'(no change)'"
    assert "</buy>" in printed(env, "await page.snapshot(urls=True)")
    assert printed(env, "await page.snapshot(changes=True)") == "'(no change)'"


def test_it_is_at_most_half_of_playwrights_on_a_listing(env, serve, outside_data):
    url = serve((outside_data / "listing.html").read_text())
    code = f"""import json
await browser.open_or_reuse_tab({url!r})
print(json.dumps([await page.snapshot(), len(await page.aria_snapshot(mode='ai')), await page.inner_text('body')]))"""  # noqa: E501
    snapshot, theirs, text = json.loads(browser(env, "python", "--max-output=100000", code=code).stdout)
    assert len(snapshot) <= theirs / 2
    assert [word for word in text.split() if word not in snapshot] == []
