"""A snapshot waits for what is under way, and not for what never ends."""

import pytest

from tests.modes.driving import browser

GO = "await page.get_by_role('button').click()\nprint(await page.snapshot())"
SEARCH = """<input aria-label=Search><p id=out>Nothing</p><script>
let timer;
document.querySelector('input').oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(async () => { out.append(await (await fetch('/?after=0.2')).text()) }, 400);
}</script>"""
CLOCK = """<p id=clock></p><script>
(function tick() { clock.textContent = Date.now(); setTimeout(tick, 250) })()</script>"""


def button(action):
    return f'<button onclick="{action}">Go</button><p id=out>Loading</p>'


@pytest.mark.parametrize(
    "action",
    [
        "fetch('/?after=0.2').then(() => fetch('/?after=0.1')).then(() => out.innerText = 'Done')",
        "setTimeout(() => setTimeout(() => out.innerText = 'Done', 150), 150)",
        "setTimeout(() => location = '/?after=0.2&Done', 100)",
        "let n = 0, i = setInterval(() => out.innerText = ++n < 4 ? n : (clearInterval(i), 'Done'), 120)",
        "(async () => { for (const step of [1, 2, 3, 'Done']) {"
        " await new Promise((wake) => setTimeout(wake, 120)); out.innerText = step } })()",
        "let n = 0; (function add() { out.append(document.createElement('br'), ++n < 30 ? '' : 'Done');"
        " n < 30 && requestAnimationFrame(add) })()",
        "out.animate({ height: ['0', '2em'] }, 300).onfinish = () => out.innerText = 'Done'",
    ],
    ids=["requests", "timers", "navigation", "progress", "steps", "frames", "animation"],
)
def test_it_waits_for_what_a_click_began(stage, action):
    snapshot = stage.show(button(action), GO)
    assert "Done" in snapshot
    assert "busy" not in snapshot


def test_it_waits_for_each_debounced_search_beside_a_clock(stage):
    search = "await page.get_by_label('Search').fill('{}')\nprint(await page.snapshot())".format
    assert "Nothinganswer" in stage.show(SEARCH + CLOCK, search("a"))
    assert "Nothingansweranswer" in stage.run(search("b"))


def test_it_waits_for_a_frame_and_for_what_scrolling_loads(stage):
    inner = stage.site.add(
        "<script>fetch('/?after=0.3').then(() => document.body.append('Framed'))</script>."
    )
    more = "onscroll = () => fetch('/?after=0.1').then(() => document.body.append('More'))"
    assert "Framed" in stage.show(
        f"<iframe src={inner}></iframe><p style='height: 900vh'><script>{more}</script>"
    )
    assert "More" in stage.run("await page.evaluate('scrollTo(0, 999)')\nprint(await page.snapshot())")


def test_what_never_ends_does_not_keep_it_waiting(stage):
    endless = f"""{CLOCK}<style>@keyframes turn {{ to {{ transform: rotate(1turn) }} }}</style>
    <button>Go</button><p style="animation: turn 1s infinite">*</p><p id=b></p><script>
    new EventSource('/events?type=text/event-stream&open=1');
    fetch('/stream?type=text/event-stream&open=1');
    setInterval(() => b.textContent = performance.now(), 20);
    setInterval(() => fetch('/status'), 400);
    (function move(t) {{ b.style.marginLeft = t % 50 + 'px'; requestAnimationFrame(move) }})(0);
    (async () => {{ while (true) await new Promise((wake) => setTimeout(wake, 100)) }})();
    </script>"""
    code = "print(await page.settle())\nawait page.click('button')\nprint(await page.settle(timeout=2000))"
    assert stage.show(endless, code) == "True\nTrue"


def test_requests_that_never_pause_are_waited_for_once(stage):
    poll = "<script>setInterval(() => fetch('/status'), 15)</script>"
    assert stage.show(poll, "await page.settle()\nawait page.settle(timeout=900)") == "True"


def test_a_long_poll_is_waited_for_once(stage):
    poll = (
        "<button>Go</button><script>(async () => { while (true) await fetch('/poll?after=1.1') })()</script>"
    )
    again = "await page.click('button')\nprint(await page.settle(timeout=900))\n"
    assert stage.show(poll, f"await page.settle()\n{3 * again}").split() == ["True"] * 3


@pytest.mark.parametrize(
    ("language", "click", "hasty", "brief"),
    [
        ("python", "await page.click('button')", "print(await page.snapshot(settle=False))", "timeout=200"),
        (
            "nodejs",
            "await page.click('button');",
            "console.log(await page.snapshot({ settle: false }));",
            "{ timeout: 200 }",
        ),
    ],
)
def test_the_wait_can_be_skipped_or_had_alone_and_says_if_it_ran_out(stage, language, click, hasty, brief):
    stage.show(button("fetch('/slow?after=60')"), "pass")
    result = stage.attempt(f"{click}\n{hasty}\nawait page.settle({brief})", language)
    assert "busy" not in result.stdout
    assert result.stdout.lower().endswith("loading\nfalse\n")
    assert f"still busy: it is waiting for GET {stage.site.origin}/slow" in result.stderr


def test_a_snapshot_says_that_the_page_was_still_busy(stage):
    stage.show(button("fetch('/slower?after=60')"), "await page.click('button')")
    assert "busy" not in browser(stage.env, "snapshot", "--no-settle").stdout
    assert browser(stage.env, "settle", "--timeout", "1").stdout == "Still busy.\n"
    lines = stage.run("await page.snapshot(timeout=2000)").splitlines()
    assert lines[1] == f"[the page is still busy: it is waiting for GET {stage.site.origin}/slower]"
    assert lines[-1] == "Loading"


def test_a_navigation_that_is_never_answered_is_named(stage):
    leave = "await page.click('button', no_wait_after=True)\nprint(await page.snapshot(timeout=1000))"
    assert f"waiting for GET {stage.site.origin}/never" in stage.show(
        button("location = '/never?after=60'"), leave
    )
    assert "Back" in stage.show("Back")


def test_a_page_that_was_slow_to_arrive_has_its_own_time_to_settle(stage):
    editor = stage.site.add("<script>fetch('/ping?after=1.5').then(() => document.title = 'Ready')</script>")
    click = "await page.click('a', no_wait_after=True)\nawait page.settle(), await page.title()"
    assert stage.show(f"<a href={editor}?after=2>Edit</a>", click) == "(True, 'Ready')"


def test_a_heartbeat_is_not_waited_for(stage):
    page = "<script>fetch('/ping'); setInterval(() => fetch('/ping?after=9'), 2000)</script>"
    beat = "await page.wait_for_event('request', lambda request: 'after' in request.url)\n"
    assert stage.show(page, f"{beat}await page.settle(timeout=1500)") == "True"


def test_an_editors_blinking_cursor_is_not_waited_for(stage):
    blink = "n = 0; setInterval(() => caret.style.visibility = n++ % 2 ? 'inherit' : 'hidden', 300)"
    page = f"""<input oninput="{blink}"><div id=caret style="width: 2px; height: 19px"></div>"""
    assert stage.show(page, "await page.fill('input', 'a')\nawait page.settle(timeout=2500)") == "True"
