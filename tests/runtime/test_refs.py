"""A ref acts on what was last shown under it, or on nothing."""

import pytest

from tests.modes.driving import browser
from tests.runtime.stage import ref

LOG = "<script>acted = []; onclick = (event) => acted.push(event.target.innerText)</script>"
SWAP = "[a.innerText, b.innerText] = [b.innerText, a.innerText]"


def click(stage, target, way="python"):
    """What was said against the click, which has no timeout, so that waiting would never end."""
    if way == "command":
        return browser(stage.env, "click", target).stderr
    code = {"python": "get_by_ref({!r}).click(timeout=0)", "nodejs": "getByRef({!r}).click({{ timeout: 0 }})"}
    return stage.attempt("await page." + code[way].format(target), way).stderr


@pytest.mark.parametrize("way", ["python", "nodejs", "command"])
def test_a_button_that_took_anothers_text_is_not_clicked(stage, way):
    ash = ref(
        stage.show(f"<li><button id=a>Delete Ash</button><li><button id=b>Delete Birch</button>{LOG}"), "Ash"
    )
    stage.run(f"await page.evaluate({SWAP!r})")
    refusal = f'Ref {ash} has changed: it was button "Delete Ash", and is now button "Delete Birch"'
    assert refusal in click(stage, ash, way)
    assert stage.run("await page.evaluate('acted')") == "[]"


@pytest.mark.parametrize(
    "html",
    [
        "<table><tr><td>1<td id=a>Ash<td><button>Delete</button>"
        "<tr><td>2<td id=b>Birch<td><button>Delete</button>",
        "<div><b id=a>Order 1001</b> Open <i onclick=0>Delete</i></div><div><b id=b>Order 1002</b> Open "
        "<i onclick=0>Delete</i></div>",
        "<b id=a>Ash</b><button>Delete</button><b id=b>Birch</b><button>Delete</button>",
        "<li><b id=a>Ash</b><button>Delete</button></li><p id=b>Birch",
    ],
    ids=["table", "divs", "grid", "only row"],
)
def test_a_button_whose_row_took_anothers_text_is_not_clicked(stage, html):
    first = ref(stage.show(html), "Delete")
    stage.run(f"await page.evaluate({SWAP!r})")
    assert "has changed: it was beside" in click(stage, first)


def test_a_row_that_only_counts_or_moves_is_still_the_same_row(stage):
    row = "<li>{} <b>1</b> <button onclick='previousElementSibling.innerText++'>More</button></li>".format
    more = ref(stage.show(f"<ul id=list>{row('Ash')}{row('Birch')}</ul>"), "More")
    assert click(stage, more) == click(stage, more) == ""
    stage.run("await page.evaluate('list.append(list.firstChild)')")
    assert click(stage, more) == ""
    assert stage.run("await page.locator('b').all_inner_texts()") == "['1', '4']"


def test_a_change_while_the_click_waits_stops_it(stage):
    ash = ref(
        stage.show(f"<li><button id=a disabled>Ash</button><li><button id=b>Birch</button>{LOG}"), "Ash"
    )
    later = f"setTimeout(() => {{ {SWAP}; a.disabled = false }}, 400)"
    result = stage.attempt(f"await page.evaluate({later!r})\nawait page.get_by_ref({ash!r}).click()")
    assert "has changed" in result.stderr
    assert stage.run("await page.evaluate('acted')") == "[]"


def test_an_element_keeps_its_ref_as_its_text_changes(stage):
    counter = ref(stage.show("<button onclick='this.innerText++'>0</button>"), "0")
    code = (
        f"for _ in range(3): await page.get_by_ref({counter!r}).click(); shown = await page.snapshot()\nshown"
    )
    assert stage.run(code).endswith(f'button "3" [{counter}]')


def test_a_ref_can_be_read_after_it_changed_and_in_the_pages_own_world(stage):
    framed = ref(stage.show("<iframe srcdoc='<button onclick=innerText++>7</button>'></iframe>"), "7")
    code = f"it = page.get_by_ref({framed!r})\nawait it.click()\n"
    code += "await it.inner_text(), await it.all_inner_texts()"
    assert stage.run(code) == "('8', ['8'])"


def test_a_ref_is_stale_once_its_element_or_document_has_gone_and_in_other_tabs(stage):
    html = "<button onclick='this.remove()'>Vanish</button><button>Stay</button>"
    html += "<iframe srcdoc='<button>In'></iframe>"
    first = stage.show(html)
    assert click(stage, ref(first, "Vanish")) == ""
    assert "is stale" in click(stage, ref(first, "Vanish"))
    stage.run(f"await browser.open_or_reuse_tab({stage.site.add(html)!r})\nawait page.snapshot()")
    assert "is stale" in click(stage, ref(first, "Stay"))
    stage.run("await browser.close_tab()\nawait page.reload()\nawait page.snapshot()")
    for name in ("Stay", "In"):
        assert "is stale" in click(stage, ref(first, name), "nodejs")


def test_playwrights_own_snapshot_shares_the_refs(stage):
    ours = stage.show(f"<div><p>Trees</p><div><button>Ash</button></div><button>Birch</button></div>{LOG}")
    theirs = stage.run("await page.aria_snapshot(mode='ai')")
    assert f'button "Ash" [ref={ref(ours, "Ash")}]' in theirs
    assert click(stage, ref(ours, "Ash")) == ""
    assert stage.run("await page.evaluate('acted')") == "['Ash']"
