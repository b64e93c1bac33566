"""Spaces, tabs and dialogs."""

import pytest

from tests.modes.driving import browser, printed


def test_two_spaces_on_one_origin_share_nothing(env, serve):
    url, other = serve("hello"), env["BIMODE_SPACE"] + "-other"
    look = (
        f"await browser.open_or_reuse_tab({url!r})\nawait page.evaluate('[document.cookie, localStorage.k]')"
    )
    printed(env, f"{look}\nawait page.evaluate(\"document.cookie = 'a=1'; localStorage.k = 'v'\")")
    assert printed(env, f"await task_spaces.use_or_create({other!r})\n{look}") == "['', None]"
    assert printed(env, look) == "['a=1', 'v']"  # The last call's choice of space ended with it.
    names = "[space['name'] for space in await task_spaces.list()]"
    assert other in printed(env, names)
    assert other not in printed(env, f"await task_spaces.close({other!r})\n{names}")


def test_page_follows_the_current_tab(env, serve):
    one, two = serve("<title>one</title>", "one.html"), serve("<title>two</title>", "two.html")
    code = f"""
for url in ({one!r}, {two!r}, {one!r}):
    await browser.open_or_reuse_tab(url, wait=True)
    print(await page.title())
print([(tab['id'], tab['title'], tab['current']) for tab in await browser.list_tabs()])
await browser.switch_tab(2)"""
    assert printed(env, code).splitlines()[:4] == [
        "one",
        "two",
        "one",
        "[(1, 'one', True), (2, 'two', False)]",
    ]
    assert (
        printed(env, "print(await page.title())\nawait browser.close_tab()\nawait page.title()")
        == "two\n'one'"
    )
    assert printed(env, "await browser.close_tab(1)\npage.url") == "'about:blank'"
    assert "has no tab 9" in browser(env, code="await browser.switch_tab(9)").stderr
    assert "not a full URL" in browser(env, code="await browser.open_or_reuse_tab('nowhere')").stderr


def test_a_tab_in_an_endless_script_can_be_listed_and_closed(env, serve):
    url = serve("<script>onload = () => setTimeout(() => { while (true); })</script>")
    printed(env, f"await browser.open_or_reuse_tab({url!r})")
    assert "(not responding)" in printed(env, "await browser.list_tabs()")
    assert printed(env, "await browser.close_tab()\nawait page.evaluate('1 + 1')") == "2"


def test_a_crashed_tab_is_reported_and_replaced(env):
    browser(
        env,
        code="async with page.expect_event('crash'):\n"
        "    try: await page.goto('chrome://crash')\n    except Exception: pass",
    )
    result = browser(env, code="await page.evaluate('1 + 1')")
    assert result.stdout == "2\n"
    assert "crashed and was closed" in result.stderr


@pytest.mark.parametrize(
    ("preparation", "answer", "note"),
    [
        ("", "false", "was dismissed by the space's policy"),
        ("page.once('dialog', lambda dialog: dialog.accept())", "true", "went to your listener"),
        ("page.on('dialog', lambda dialog: None)", "false", "your listener did not answer it"),
        (
            "await task_spaces.use_or_create(SPACE, dialogs='accept')",
            "true",
            "was accepted by the space's policy",
        ),
    ],
)
def test_a_dialog_never_hangs_a_click(env, preparation, answer, note):
    code = f"""SPACE = {env["BIMODE_SPACE"]!r}
await page.set_content('<button onclick="document.title = confirm(`Sure?`)">Go</button>')
{preparation}
await page.get_by_role('button').click()
print(await page.title())"""
    result = browser(env, code=code)
    assert result.stdout.strip() == answer
    assert '[dialog] confirm "Sure?"' in result.stderr
    assert note in result.stderr
