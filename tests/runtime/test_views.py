"""`find`, `viewport` and `changes` show less, and hide nothing that they were asked for."""

import re

import pytest

from tests.modes.driving import browser
from tests.runtime.stage import ref, without_refs

TREES = "".join(
    f"<tr><td>{name}<td>{n}<td><button>Delete</button>" for n, name in enumerate(["Ash", "Birch", "Elm"])
)
OPTIONS = "".join(f"<option>Land {n}" for n in range(200))
PAGE = f"""<nav><a href=/home>Home</a></nav><main><h2>Trees</h2><p>All that we sell</p>
<table><tr><th>Name<th>Count<th>Act{TREES}</table><h2>Delivery</h2><p>Total</p><p>$12</p>
<select aria-label=Land>{OPTIONS}</select></main>"""
BIRCH = [
    "[1 match]",
    "main [ref]",
    ' h2 "Trees"',
    " table [ref]",
    "  row: Name | Count | Act",
    '  row: Birch | 1 | button "Delete" [ref]',
]


def lines(snapshot):
    return without_refs(snapshot).splitlines()[1:]


def test_find_gives_a_match_with_its_row_and_headings_in_every_language(stage):
    stage.show(PAGE, "pass")
    for result in (
        stage.attempt("await page.snapshot(find='birch')"),
        stage.attempt("import re\nawait page.snapshot(find=re.compile('^b.*H$', re.I))"),
        stage.attempt("await page.snapshot({ find: /^(?<first>b)\\p{L}+h$/iu })", "nodejs"),
        browser(stage.env, "snapshot", "--find", "Birch"),
        browser(stage.env, "snapshot", "--find-pattern", "Bi?r"),
    ):
        assert lines(result.stdout) == BIRCH, result.stderr


def test_find_shows_a_short_card_whole_and_not_the_pane_that_holds_it(stage):
    cards = "".join(f"<div class=card><p>Lamp {n}<p>$5</p><button>Buy</button></div>" for n in range(6))
    found = stage.show(f"<div>{cards}</div><div>Other<p>pane</div>", "await page.snapshot(find='Lamp 4')")
    assert lines(found) == ["[1 match]", 'Lamp 4; $5; button "Buy" [ref]']


def test_find_gives_a_label_its_value_and_looks_into_folded_options(stage):
    assert lines(stage.show(PAGE, "await page.snapshot(find='total')"))[2:] == [
        ' h2 "Delivery"',
        " Total",
        " $12",
    ]
    assert (
        lines(stage.run("await page.snapshot(find='Land 150')"))[-1]
        == ' combobox "Land" [ref]: option "Land 150"'
    )
    assert lines(stage.run("await page.snapshot(find='Land ')"))[0] == "[the first 50 of 201 matches]"
    assert lines(stage.run("await page.snapshot('nav', find='Birch')")) == ["[no match]"]


@pytest.mark.parametrize(
    ("find", "cause"),
    [("''", "is empty"), ("3", "a text, or a pattern"), ("re.compile('(a|aa)+$')", "Give a simpler one")],
)
def test_what_cannot_be_searched_for_is_refused(stage, find, cause):
    stage.show(f"<p>{'a' * 80}!", "pass")
    assert cause in stage.attempt(f"import re\nawait page.snapshot(find={find})").stderr


def test_a_ref_that_find_did_not_show_still_stands_for_what_was_shown(stage):
    first = ref(stage.show(PAGE), "Delete")
    rename = "await page.evaluate('document.querySelector(`td`).textContent = `Oak`')\n"
    click = f"await page.get_by_ref({first!r}).click()"
    assert "has changed" in stage.attempt(f"{rename}await page.snapshot(find='Birch')\n{click}").stderr
    stage.run(f"await page.snapshot(find='Oak')\n{click}")


def test_the_viewport_shows_what_is_on_screen_and_counts_the_rest(stage):
    rows = "".join(f"<div style='height: 100px'>Row {n} <button>Buy {n}</button></div>" for n in range(30))
    bar = "<p style='position: fixed; top: 0; right: 0'>Bar"
    top = stage.show(f"<body style='margin: 0'>{rows}{bar}", "await page.snapshot(viewport=True)")
    assert re.findall(r"Row (\d+)", top) == list("01234567") and "Bar" in top
    assert lines(top)[0] == "[the screen only, without 22 controls and 88 words below]"
    stage.run("await page.scroll(by=1050)")
    for result in (
        stage.attempt("await page.snapshot({ viewport: true })", "nodejs"),
        browser(stage.env, "snapshot", "--viewport"),
    ):
        assert (
            re.findall(r"Row (\d+)", result.stdout) == [str(n) for n in range(11, 18)]
            and "Bar" in result.stdout
        )
        assert "without 11 controls and 44 words above; 12 controls and 48 words below]" in result.stdout


def test_the_viewport_ends_where_a_pane_or_a_tall_frame_is_cut_off(stage):
    rows = "".join(f"<div style=height:100px>{{0}} {n}</div>" for n in range(20))
    pane = f"<div style='height: 250px; overflow: auto'>{rows.format('Pane')}</div>"
    frame = f"<iframe height=2000 srcdoc='{rows.format('Frame')}'></iframe>"
    snapshot = stage.show(pane + frame, "await page.snapshot(viewport=True)")
    assert (snapshot.count("Pane"), snapshot.count("Frame")) == (3, 5)
    assert lines(stage.show("<p>All", "await page.snapshot(viewport=True)")) == [
        "[the screen shows all of it]",
        "All",
    ]


def test_a_dialog_changes_one_line_for_all_that_it_covers(stage):
    stage.show(PAGE + "<dialog id=ask>Sure? <button>Yes</button></dialog>")
    opened = lines(stage.run("await page.evaluate('ask.showModal()')\nawait page.snapshot(changes=True)"))
    assert [line for line in opened if line[0] in "+-["] == [
        "+dialog [ref]",
        "+ Sure?",
        '+ button "Yes" [ref]',
        "[the page has 5 other controls that are now out of reach]",
    ]
    closed = stage.run("await page.evaluate('ask.close()')\nawait page.snapshot(changes=True)")
    assert "5 other controls that are in reach again" in closed and "Delete" not in closed


def test_changes_follow_on_from_a_snapshot_of_a_part_and_the_other_way_round(stage):
    def after(script, view):
        snapshot = stage.run(f"await page.evaluate({script!r})\nawait page.snapshot({view})")
        return [line for line in lines(snapshot) if line[0] in "+-("]

    stage.show(PAGE, "await page.snapshot('main')")
    retitle = "document.querySelector('{}').textContent = '{}'".format
    assert after(retitle("p", "Sold") + ";" + retitle("a", "Back"), "changes=True") == [
        '-navigation: link "Home" [ref]',
        '+navigation: link "Back" [ref]',
        "- All that we sell",
        "+ Sold",
    ]
    assert after("0", "'main', changes=True") == ["(no change)"]
    after(retitle("p", "Seen") + ";" + retitle("a", "Unseen"), "'main'")
    assert after("0", "changes=True") == [
        '-navigation: link "Back" [ref]',
        '+navigation: link "Unseen" [ref]',
    ]
