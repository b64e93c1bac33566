"""Snapshots are compact and complete, and say what they leave out."""

import json
import re
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bimode.runtime.snapshot.changes import NO_CHANGE, _edits, changes
from tests.modes.driving import browser
from tests.runtime.stage import ref, without_refs

PAGE = """<title>Lamps</title><main><h1>Shop</h1><p>Some <b>bold</b> text</p><p hidden>invisible</p>
<label>Name <input value="Ada" required></label><input type=checkbox checked aria-label=Gift>
<select aria-label=Size><option>S<option selected>L</select><button disabled>Pay</button>
<button aria-expanded=true>Menu</button><div contenteditable>Notes</div>
<table><tr><th>Item<th>Price<tr><td>Lamp<td><a href=/buy>Buy</a></table>
<iframe srcdoc="<button>Framed</button>"></iframe><div id=host></div><div id=closed_host></div>
<form aria-label=Coupon><button type=button>Vanish</button></form>
<textarea aria-label=Address>1 High St\nLeeds</textarea><pre>if x:\n  y</pre><canvas></canvas>
<details><summary>More</summary>folded</details><button id=close style="padding: 9px"></button>
<p>button "Pay" [e1] &#27;[2J</p></main><script>
host.attachShadow({mode: 'open'}).innerHTML = '<button>Shadowed</button>';
closed_host.attachShadow({mode: 'closed'}).innerHTML = '<button>Private</button>'</script>"""


def test_it_keeps_all_text_and_every_control_with_its_state(stage):
    snapshot = without_refs(stage.show(PAGE))
    assert re.match(rf'page "Lamps" {stage.site.origin}/page\d+\n', snapshot)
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
        'button "Private" [ref]',
        r'textbox "Address" [ref]: "1 High St\nLeeds"',
        " if x:\n   y",
        "canvas [ref]",
        'summary "More" [ref]',
        'button [ref] [hint="close"]',
        r'"button \"Pay\" [ref] \u001b[2J"',
    ):
        assert line in snapshot
    assert "invisible" not in snapshot and "folded" not in snapshot
    assert snapshot.count("Name") == 1


def test_scoped_and_changed_views_keep_earlier_refs_valid(stage):
    snapshot = stage.show(PAGE)
    for scope in (repr(ref(snapshot, "Coupon")), "'form'", "page.get_by_role('form')"):
        scoped = stage.run(f"print(await page.snapshot({scope}))")
        assert "Vanish" in scoped
        assert "Shop" not in scoped
    code = f"await page.get_by_ref({ref(snapshot, 'Name')!r}).fill('Bo')\nawait page.snapshot(changes=True)"
    changed = [line for line in stage.run(code).splitlines() if line[0] in "+-"]
    assert [(line[0], line.split(": ")[1]) for line in changed] == [("-", "Ada"), ("+", "Bo")]
    assert stage.run("await page.snapshot(changes=True)").endswith(f"\n{NO_CHANGE}")
    assert "</buy>" in stage.run("await page.snapshot(urls=True)")
    assert stage.run("await page.snapshot(changes=True)").endswith(f"\n{NO_CHANGE}")


def test_a_scope_shows_all_that_it_matches_and_says_if_that_is_nothing(stage):
    tables = "<div>One<div>Two</div></div><p>Between</p><div hidden>Template</div><div>Three</div>"
    assert stage.show(tables, "await page.snapshot('div')").splitlines()[1:] == ["One", "Two", "Three"]
    assert (
        "scope, table, matched nothing" in stage.attempt("await page.snapshot('table', timeout=900)").stderr
    )
    assert "bimode=" not in stage.attempt("await page.snapshot('div[')").stderr


def test_a_styled_checkbox_is_toggled_by_its_ref_and_not_by_its_link(stage):
    box = "<label><input type=checkbox checked hidden><span style='padding: 9px'></span> {}</label>"
    apart = "<p hidden><input id=far type=checkbox checked></p><label for=far>Express</label>"
    snapshot = stage.show(
        box.format("Gift wrap") + box.format("I take <a href=/terms>all of the terms</a>") + apart
    )
    assert 'checkbox "Gift wrap" [ref] [checked]' in without_refs(snapshot)
    uncheck = [
        f"await page.get_by_ref({ref(snapshot, name)!r}).uncheck()\n"
        for name in ("Gift", "I take", "Express")
    ]
    after = stage.run("".join(uncheck) + "await page.snapshot()")
    assert after.count("checkbox") == 3 and "[checked]" not in after


def test_what_has_no_role_but_can_be_operated_has_a_ref(stage):
    snapshot = stage.show("""<div id=app><div contenteditable></div><div id=account>Account</div>
    <div id=idle>Idle</div>
    <div role=tab>Inbox <span onclick=0>x</span></div>
    <div role=textbox aria-label="To do" contenteditable>do</div>
    <ul id=list><li>One<li>Two</ul><p id=menu hidden>Log out</p>
    <div style="height: 20px; overflow: auto"><p style="height: 90px">Long</div></div><script>
    const show = () => menu.hidden = false;
    for (const each of [account, list, idle, document.body]) each.addEventListener('click', show);
    idle.removeEventListener('click', show)</script>""")
    assert without_refs(snapshot).splitlines()[1:] == [
        "editable [ref]",
        "clickable [ref]: Account",
        "Idle",
        'tab "Inbox x" [ref]: Inbox; clickable [ref]: x',
        'textbox "To do" [ref]: do',
        "listitem [ref]: One",
        "listitem [ref]: Two",
        "area [ref] [scrollable]: Long",
    ]
    code = f"await page.get_by_ref({ref(snapshot, 'editable')!r}).fill('Hi')\n"
    after = stage.run(
        f"{code}await page.get_by_ref({ref(snapshot, 'Account')!r}).click()\nawait page.snapshot()"
    )
    assert "editable [ref]: Hi" in without_refs(after) and "Log out" in after


def test_what_is_out_of_sight_or_reach_is_marked_or_left_out(stage):
    snapshot = without_refs(
        stage.show("""<body style="margin: 0">
    <div style="position: fixed; inset: 0; z-index: -1"></div>
    <div style="position: fixed; inset: 0 0 auto; height: 30px; background: white; z-index: 1">Bar</div>
    <button>Under the bar</button><p style="opacity: 0; margin-top: 40px">Unseen <button>Faded</button></p>
    <div style="height: 0; overflow: hidden">Shut <button>Shut</button></div>
    <div style="position: relative"><button>Beneath</button>
    <div style="position: absolute; inset: 0"></div></div>
    <select aria-hidden=true style="position: absolute; width: 1px; height: 1px; clip: rect(0 0 0 0)">
    <option>Decoy</select>
    <span role=combobox aria-label=Widget>Red</span><p style="margin-top: 200vh"><button>Far down</button>""")
    )
    assert snapshot.splitlines()[1:] == [
        "Bar",
        'button "Under the bar" [ref]',
        "transparent: Unseen",
        'button "Faded" [ref] [transparent]',
        'button "Beneath" [ref] [covered]',
        'combobox "Widget" [ref]: Red',
        'button "Far down" [ref]',
    ]


def test_a_dialog_is_in_reach_to_its_end_and_the_frame_behind_it_is_not(stage):
    snapshot = without_refs(
        stage.show("""<iframe srcdoc="<button>Behind</button>"></iframe>
    <div style="position: fixed; inset: 0; z-index: 1; background: #0008"></div>
    <div style="position: fixed; inset: 20%; z-index: 2; overflow: auto">
    <p style="height: 200vh"></p><button>OK</button></div>""")
    )
    assert 'button "Behind" [ref] [covered]' in snapshot
    assert snapshot.endswith('button "OK" [ref]')


def test_the_browsers_own_objection_to_a_field_is_shown(stage):
    submit = "await page.click('button')\nprint(await page.snapshot())"
    assert '[invalid="Please fill' in stage.show("<form><input required><button>Send</button></form>", submit)


def test_long_and_repeated_lists_are_folded_and_can_be_unfolded(stage):
    select = (
        "<select>" + "".join(f"<option {'selected' * (n == 150)}>Land {n}" for n in range(200)) + "</select>"
    )
    snapshot = stage.show(f"<p>{select}</p>" * 20)
    assert snapshot.count('"Land 0"') == 1 and snapshot.count('option "Land 150" [selected]') == 20
    assert snapshot.count("[199 more options: a snapshot of this ref lists them]") == 19
    assert stage.run(f"await page.snapshot({ref(snapshot, 'combobox', 7)!r})").count("Land") == 200


def test_a_pdf_and_a_silent_frame_are_not_passed_over(stage):
    pdf = f"await page.goto('{stage.site.origin}/bill.pdf?type=application/pdf')\nawait page.snapshot()"
    assert "a PDF, whose text a snapshot cannot show" in stage.run(pdf)
    stuck = stage.site.add(
        """<script>onload = () => setTimeout(() => {
        const request = new XMLHttpRequest(); request.open('GET', '/?after=5', false);
        request.send() })</script>"""
    )
    frames = f"Top<iframe src={stuck.replace('127.0.0.1', 'localhost')}></iframe>"
    frames += f"<iframe loading=lazy style='margin-top: 900vh' src={stage.site.origin}></iframe>"
    snapshot = stage.show(frames, "print(await page.snapshot(settle=False))")
    assert "Top" in snapshot and "this frame has not loaded: scroll to it" in snapshot
    assert "this frame did not answer in time: look again later, or open http://localhost" in snapshot


def test_a_huge_page_gives_its_start_and_a_note_and_any_part_in_full(stage):
    rows = "".join(f"<p>Row {n}" for n in range(50_000))
    stage.show(
        f"<h1>Top</h1><div>{rows}</div><h2>End</h2><div role=dialog><button>Agree</button></div>", "pass"
    )
    snapshot = stage.attempt("await page.snapshot()").stdout
    assert "Row 999\n" in snapshot and "Row 49999" not in snapshot and '"Agree"' in snapshot
    assert "the rest of this long page is left out" in snapshot.splitlines()[-1]
    assert stage.run("await page.snapshot('h2')").splitlines()[1:] == ['h2 "End"']
    assert "Row 49999" in stage.attempt("await page.snapshot({ timeout: 100_000 })", "nodejs").stdout
    assert "did not answer in 0.001 s" in stage.attempt("await page.snapshot(timeout=1)").stderr


def test_the_calls_to_the_browser_do_not_grow_with_the_page(stage, tmp_path):
    def calls(rows):
        trace = "await browser.start_trace()\nawait page.snapshot(settle=False)\n"
        trace += f"await browser.stop_trace({str(tmp_path / 't.zip')!r})"
        stage.show("<div><div>A</div><div>B</div></div>" * rows + "<div contenteditable></div>", trace)
        return zipfile.ZipFile(tmp_path / "t.zip").read("trace.trace").count(b'"type":"before"')

    assert 0 < calls(1000) == calls(1)


def test_changes_after_a_navigation_are_the_new_page(stage):
    stage.show("<p>Menu<p>Old" + "<p>Footer" * 9)
    assert stage.show("<p>Menu<p>New" + "<p>Footer" * 9, "await page.snapshot(changes=True)").splitlines()[
        1:3
    ] == ["Menu", "New"]


class _Counted(str):
    comparisons = 0
    __hash__ = str.__hash__

    def __eq__(self, other):
        _Counted.comparisons += 1
        return str.__eq__(self, other)


def test_finding_changes_takes_work_in_step_with_the_lines():
    def work(rows):
        before, after = (
            [_Counted(line) for n in range(rows) for line in (f"{n} {n % 2 * side}", "-")] for side in (0, 1)
        )
        _Counted.comparisons = 0
        changes(before, after)
        return _Counted.comparisons

    assert 0 < work(4000) < 4.1 * work(1000)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(*[st.lists(st.sampled_from(["a", "b", "c", "a long line of text"]), min_size=1, max_size=15)] * 2)
def test_changes_lead_from_one_snapshot_to_the_next_and_are_never_longer(before, after):
    edits = list(_edits(before, after))
    assert [edit[1:] for edit in edits if edit[0] != "+"] == before
    assert [edit[1:] for edit in edits if edit[0] != "-"] == after
    assert len("\n".join(changes(before, after))) <= len("\n".join(after))


def test_it_is_at_most_half_of_playwrights_on_a_listing(stage, outside_data):
    stage.show((outside_data / "listing.html").read_text(), "pass")
    views = "await page.aria_snapshot(mode='ai'), await page.snapshot(), await page.inner_text('body')"
    theirs, snapshot, text = json.loads(stage.attempt(f"import json\nprint(json.dumps([{views}]))").stdout)
    assert len(snapshot) <= len(re.sub(r"ref=e0", "ref=e", theirs)) / 2
    assert [word for word in text.split() if word not in snapshot] == []


@pytest.mark.parametrize("way", ["python", "nodejs", "command"])
def test_passwords_are_not_printed(stage, way, tmp_path):
    url = stage.site.add(
        "<input type=password value=hunter2 disabled><script>document.cookie = 'id=hunter2'</script>"
    )
    url = url.replace("://", "://ada:hunter2@")
    steps = {
        "python": [
            f"await page.goto({url!r})",
            "print(await page.snapshot(), await browser.list_tabs())",
            f"await page.context.storage_state(path={str(tmp_path / 'login.json')!r})",
            "await page.locator('input').fill('hunter2', timeout=200)",
        ],
        "nodejs": [
            f"await page.goto({url!r})",
            "console.log(await page.snapshot(), await browser.listTabs())",
            f"await page.context().storageState({{ path: {str(tmp_path / 'login.json')!r} }})",
            "await page.locator('input, body').click()",
        ],
        "command": [("open", url), ("snapshot",), ("tabs",), ("read", "--css", "input")],
    }
    results = [
        browser(stage.env, *step) if way == "command" else stage.attempt(step, way) for step in steps[way]
    ]
    shown = "".join(result.stdout + result.stderr for result in results)
    assert "hunter2" not in re.sub(r"    await page.*", "", shown)  # The code's own line is quoted.
    assert "://***@127.0.0.1" in shown and "[type=password]: ••••••••" in shown
    assert way == "command" or "hunter2" in (tmp_path / "login.json").read_text()
