"""An action has its effect, or says that it had none."""

import json
import re

import pytest

from tests.modes.driving import browser
from tests.runtime.stage import REF, ref, without_refs

LOG = "<script>log = []; note = (event) => log.push(event.target.id || event.target.textContent)</script>"
PANES = """<body style="margin: 0; display: flex; height: 100vh">
<nav style="width: 150px; overflow: auto"><p style="height: 9000px"></nav>
<main style="flex: 1; overflow: auto"><p style="margin: 0; height: 1000px">Text</main>"""
SCROLLED = "print(await page.evaluate('[...document.body.children].map(each => each.scrollTop)'))"


def clicked(stage, refs):
    clicks = "".join(f"await page.get_by_ref({each!r}).click()\n" for each in refs)
    return json.loads(stage.run(f"{clicks}print(await page.evaluate('JSON.stringify(log)'))"))


def test_the_cells_of_a_table_with_one_listener_are_clicked(stage):
    days = "<table onclick=note(event)><tr><th>Mo<th>Tu<tr><td>1<td>2</table>"
    records = "<table><tbody onclick=note(event)><tr data-id=7><td>Ash<td>Tree</table>"
    snapshot = stage.show(LOG + days + records)
    assert " row: 1 [ref] | 2 [ref]\ntable [ref]: row [ref]: Ash | Tree" in without_refs(snapshot)
    assert clicked(stage, [ref(snapshot, "| 2")]) == ["2"]


def test_lines_in_a_drawing_are_clicked_on_their_stroke(stage):
    paths = {
        "level": "M 10 20 H 200",
        "upright": "M 250 10 V 100",
        "curve": "M 10 140 C 10 40 200 40 200 140",
    }
    drawing = "".join(f"<path id={name} d='{d}' onclick=note(event) />" for name, d in paths.items())
    snapshot = stage.show(f"{LOG}<svg stroke=black stroke-width=4 fill=none>{drawing}</svg>")
    assert "offscreen" not in snapshot and "covered" not in snapshot
    assert clicked(stage, re.findall(REF, snapshot)) == list(paths)


def test_scrolling_moves_the_main_pane_until_it_says_that_it_cannot(stage):
    stage.show(PANES, "pass")
    assert browser(stage.env, "scroll").stdout == "Done.\n"
    assert stage.run(SCROLLED) == "[0, 280]"
    stuck = browser(stage.env, "scroll")
    assert stuck.stdout == "Nothing moved.\n" and "no more to scroll" in stuck.stderr
    assert (
        stage.attempt(
            "[await page.scroll({ by: -80 }), await page.scroll('nav', { by: 5 })]", "nodejs"
        ).stdout
        == "[ true, true ]\n"
    )
    assert stage.run(SCROLLED) == "[5, 200]"
    seeming = "<style>html, body { height: 100% } body { overflow: auto }</style><p style='height: 9000px'>"
    assert stage.show(seeming, "await page.scroll(), await page.evaluate('scrollY')") == "(True, 720)"
    assert stage.show("<p>Short", "await page.scroll()") == "False"


def test_scrolling_moves_an_open_dialog_and_a_frame_that_fills_the_page(stage):
    dialog = (
        "<p style='height: 5000px'><dialog id=ask style='height: 99px'><p style='height: 900px'></dialog>"
    )
    moved = """await page.evaluate('ask.showModal()')
await page.scroll(by=50)
await page.evaluate('[scrollY, ask.scrollTop]')"""
    assert stage.show(dialog, moved) == "[0, 50]"
    frame = "<iframe style='width: 90vw; height: 90vh' srcdoc='<p style=height:2000px>Top</p>End'></iframe>"
    assert (
        stage.show(frame, "await page.scroll(), await page.frames[1].evaluate('scrollY > 0')")
        == "(True, True)"
    )


def test_a_wheel_that_turns_over_nothing_that_scrolls_says_so(stage):
    stage.show(PANES.replace("<nav", "<b style='width: 99px'></b><nav"), "pass")
    assert (
        "Nothing under the pointer scrolls"
        in stage.attempt("await page.mouse.move(5, 5); await page.mouse.wheel(0, 99)").stderr
    )
    assert not stage.attempt("await page.mouse.move(600, 5); await page.mouse.wheel(0, 99)").stderr


def test_an_upload_goes_to_the_input_that_a_click_opens_or_is_dropped_or_fails(stage, tmp_path):
    (tmp_path / "cv.txt").write_text("cv")
    stage.show(
        f"""{LOG}<p id=opens onclick=picker.click()>Choose</p><p id=idle>Nothing</p>
        <input id=picker type=file hidden onchange="log.push('chosen ' + files[0].name)">
        <p id=zone ondragover=event.preventDefault()
          ondrop="log.push('dropped ' + event.dataTransfer.files[0].name)">Drop""",
        "pass",
    )
    results = [
        browser(stage.env, "upload", "--css", f"#{name}", "cv.txt", cwd=tmp_path)
        for name in ("opens", "zone", "idle")
    ]
    assert clicked(stage, []) == ["chosen cv.txt", "dropped cv.txt"]
    assert [result.returncode for result in results] == [0, 0, 1] and "It takes no files" in results[2].stderr


def test_a_choice_that_a_select_ignores_or_forbids_fails(stage):
    options = "<li role=option>Ash<li role=option aria-disabled=true>Elm"
    stage.show(f"<ul role=listbox>{options}</ul><p>Text", "pass")
    for css, option, cause in (
        ("ul", "Ash", "had no effect"),
        ("ul", "Elm", "is disabled"),
        ("p", "Ash", "not a <select>"),
    ):
        assert cause in browser(stage.env, "select", "--css", css, option).stderr


def test_a_prompt_is_answered_with_the_text_that_was_given(env):
    ask = "await page.evaluate('prompt(`Tree?`, `Ash`)')"
    assert browser(env, "dialogs", "accept", "Birch").returncode == 0
    assert [browser(env, language, code=ask).stdout for language in ("python", "nodejs")] == ["'Birch'\n"] * 2
    assert "goes with dialogs 'accept'" in browser(env, "dialogs", "dismiss", "Birch").stderr
    browser(env, "dialogs", "accept")
    assert browser(env, code=ask).stdout == "'Ash'\n"


def test_a_handler_that_throws_is_reported_and_a_page_that_throws_by_itself_is_not(stage):
    url = stage.site.add(
        "<button onclick='cart.add()'>Add</button><script>console.warn('old\\x1b[2J'); null.x</script>"
    )
    stage.run("pass")
    assert "threw" not in stage.attempt(f"await page.goto({url!r}); await page.request.get({url!r})").stderr
    told = '[bimode] The page threw "ReferenceError: cart is not defined"\n'
    assert browser(stage.env, "click", "--text", "Add").stderr == told
    assert stage.attempt("await page.click('button')", "nodejs").stderr == told
    assert browser(stage.env, "errors").stdout.count("cart is not defined") == 2
    assert "warning: old\\x1b[2J\n" in browser(stage.env, "console").stdout
    assert f"GET {url} 200\n" in browser(stage.env, "requests").stdout


@pytest.mark.parametrize("language", ["python", "nodejs"])
def test_the_references_lines_read_the_console_the_errors_and_the_requests(stage, language):
    stage.show(
        "<script>console.log('Hello'); fetch('/cart'); throw Error('Broken')</script>", "await page.settle()"
    )
    lines = re.findall(
        r"^- `(.*(?:onsole|rrors|requests).*?)` lists",
        stage.attempt("help()", language).stdout,
        re.M,
    )
    outputs = [stage.attempt(line, language).stdout for line in lines]
    assert [word in output for word, output in zip(("Hello", "Broken", "/cart"), outputs, strict=True)] == [
        True
    ] * 3


def test_text_that_a_terminal_would_obey_is_printed_as_text(stage):
    stage.show("<title>a&#27;[2J</title><p>a&#27;[2J</p>", "pass")
    for words in (["read", "--css", "p"], ["read", "--css", "p", "--all"], ["find", "--css", "p"]):
        assert "a\\x1b[2J" in browser(stage.env, *words).stdout
    assert "\x1b" not in browser(stage.env, "url").stdout + browser(stage.env, "tabs").stdout


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("nodejs", "await browser.closeTab((await browser.listTabs())[0].targetId)"),
        ("nodejs", "await browser.closeTab({ url: 'about:blank' })"),
        ("nodejs", "await browser.switchTab(null)"),
        ("nodejs", "await taskSpaces.close(undefined)"),
        ("python", "await browser.close_tab((await browser.list_tabs())[0].get('targetId'))"),
        ("python", "await task_spaces.close(None)"),
    ],
)
def test_a_missing_id_closes_nothing(stage, language, code):
    stage.show("<title>Kept</title>", "pass")
    assert "TypeError" in stage.attempt(code, language).stderr
    assert stage.run("print(await page.title())") == "Kept"


def test_a_space_can_wait_longer_or_less_for_its_elements(env):
    assert browser(env, "element-timeout", "0.2").returncode == 0
    assert "Timeout 200ms" in browser(env, "click", "--text", "Late").stderr
    assert "matched nothing in 0.2 s" in browser(env, "snapshot", "--text", "Late").stderr
    choose = f"await taskSpaces.useOrCreate({env['BIMODE_SPACE']!r}, {{ elementTimeout: 300 }})\n"
    assert "Timeout 300ms" in browser(env, "nodejs", code=f"{choose}await page.click('p')").stderr
    assert "Timeout 300ms" in browser(env, code="await page.click('p')").stderr
    assert (
        "from 100 to 600,000 milliseconds" in browser(env, "nodejs", code=choose.replace("300", "30")).stderr
    )
