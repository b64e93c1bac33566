"""A round says what happened, and why a call failed, in a line or two on standard error."""

import socket
import ssl
import subprocess
import uuid

import pytest

from tests.modes.driving import Driver, browser
from tests.runtime.site import LOGIN, Site

either_language = pytest.mark.parametrize("language", ["python", "nodejs"])


def news(stage, code, language="python"):
    result = stage.attempt(code, language)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    return result.stderr.replace(stage.site.origin, "").replace("[bimode] ", "").splitlines()


@either_language
def test_it_tells_of_navigations_http_errors_and_downloads_once(stage, language):
    stage.show(
        """<a id=a download=bill.txt href="/?after=0.2">Bill</a><a id=c href="/gone?status=404">Gone</a>
        <button id=b onclick="fetch('/save?status=500')">Save</button>""",
        "pass",
    )
    assert news(stage, "await page.click('#a')", language) == ['A download of "bill.txt" began']
    save = "await page.click('#b'); await page.settle(); await page.hover('#b')"
    assert news(stage, save, language) == ["GET /save?status=500 got HTTP 500"]
    assert news(stage, "await page.click('#c')", language) == ["Navigated to /gone?status=404 (HTTP 404)"]
    assert news(stage, "await page.click('body')", language) == []


def test_a_scripts_failed_request_to_the_pages_own_url_is_not_the_pages_status(stage):
    url = stage.site.add("<script>fetch(location.href, {method: 'POST'})</script>")
    path = url.removeprefix(stage.site.origin)
    told = news(stage, f"await page.goto({url!r}); assert await page.settle()", "python")
    assert told[0].endswith(f"{path}; POST {path} got HTTP 501")


@either_language
def test_it_tells_of_a_pop_up_and_where_page_is(env, stage, language):
    stage = type(stage)(env, stage.site)
    popup = stage.site.add("<button onclick='window.close()'>Done</button>") + "?after=0.2"
    stage.show(f"<button onclick=\"window.open('{popup}')\">Open</button>", "pass")
    opened, where = news(stage, "await page.click('button')", language)
    assert opened == f"Tab 2 opened at {popup.removeprefix(stage.site.origin)}"
    assert where.startswith("The current tab, `page`, is tab 1 at /page")
    browser(env, "switch", "2")
    assert news(stage, "await page.click('button')", language) == ["Tab 2 closed", where]


IN_A_POP_UP = """async with page.expect_popup() as opening:
    await page.click("button")
popup = await opening.value
await popup.wait_for_selector("button")
"""


def in_a_pop_up(stage, html, code):
    stage.show(f"<button onclick=\"window.open('{stage.site.add(html)}')\">Open</button>", "pass")
    return stage.attempt(IN_A_POP_UP + code)


@pytest.mark.parametrize("action", ["click('button', delay=500)", "press('button', 'Enter', delay=500)"])
def test_an_input_that_makes_its_tab_close_succeeds_and_the_next_one_fails(stage, action):
    html = "<button onmousedown='window.close()' onkeydown='window.close()'>Done</button>"
    code = f"await popup.{action}\nprint('sent')\nawait popup.{action}"
    result = in_a_pop_up(stage, html, code)
    assert (result.returncode, result.stdout) == (1, "sent\n"), result.stderr
    assert "has been closed" in result.stderr


def test_an_input_fails_if_a_call_closes_its_tab_meanwhile(stage):
    html = "<button onmousedown='console.log(1)'>Done</button>"
    code = "popup.on('console', lambda _: popup.close())\nawait popup.click('button', delay=2000)"
    assert "has been closed" in in_a_pop_up(stage, html, code).stderr


def test_a_caller_whose_space_another_closed_is_told(env, tmp_path):
    close = f"await task_spaces.close({env['BIMODE_SPACE']!r})"
    with Driver("repl", tmp_path, env) as repl:
        repl.run("old = page")
        assert browser(env, code=close).stderr == ""
        assert "was closed, with its tabs and cookies" in repl.run("page.url")
        assert "That tab has closed" in repl.run("await old.snapshot()")
    browser(env | {"BIMODE_SPACE": ""}, code=close)
    assert "was closed, with its tabs and cookies" in browser(env, "url").stderr


def test_a_heredoc_is_told_that_the_last_ones_space_is_not_its_own(stage):
    work = uuid.uuid4().hex
    choose = f"_ = await task_spaces.use_or_create({work!r})"
    assert news(stage, choose) == news(stage, choose) == []
    assert news(stage, "pass") == [
        f"This ran in space {stage.env['BIMODE_SPACE']!r}. Choose {work!r} again to use the tabs kept there."
    ]
    assert news(stage, f"await task_spaces.close({work!r})") == []


@either_language
def test_a_locators_failure_is_a_few_lines_that_name_its_cause(stage, language):
    causes = {
        "#under": 'is covered by <div id="veil"></div>.',
        "#hidden": "is hidden.",
        "#shut": "is hidden: it is cut off by what it is in.",
        "#off": "is disabled.",
        "#none": "matches nothing.",
        "li": "resolved to 30 elements",
    }
    stage.show(
        """<p style="position: relative"><button id=under>A</button></p><button id=hidden hidden>B</button>
        <button id=off disabled>C</button>
        <div style="height: 0; overflow: hidden"><button id=shut>D</button></div>
        <div id=veil style="position: absolute; inset: 0 0 auto; height: 45px"></div>"""
        + "<li>Item" * 30,
        "pass",
    )
    attempts = {
        "python": "import asyncio\nclicks = [page.locator(each).click(timeout=1500) for each in {}]\n"
        "print(*await asyncio.gather(*clicks, return_exceptions=True), sep='\\n\\n')",
        "nodejs": "const click = (each) => page.locator(each).click({{ timeout: 1500 }}).catch(String);\n"
        "(await Promise.all({}.map(click))).join('\\n\\n')",
    }
    messages = stage.attempt(attempts[language].format(list(causes)), language).stdout.strip().split("\n\n")
    for message, (selector, cause) in zip(messages, causes.items(), strict=True):
        assert cause in message and selector in message
        assert len(message.splitlines()) <= (6 if selector == "li" else 2)


def test_typing_that_runs_out_of_time_does_not_repeat_the_text(stage):
    stage.show("<textarea></textarea>", "pass")
    typing = "page.locator('textarea').press_sequentially('open\\nsesame', delay=900, timeout=1500)"
    said = stage.attempt(f"try: await {typing}\nexcept Exception as error: print(error)", "python").stdout
    assert "the last step was: type" in said and "sesame" not in said


@either_language
def test_a_script_that_throws_in_the_page_shows_no_frames_of_playwrights(stage, language):
    said = stage.attempt("await page.evaluate('[1].map(() => null.value)')", language).stderr
    assert "Cannot read properties of null" in said
    assert "UtilityScript" not in said and "eval at" not in said


@pytest.mark.parametrize(
    ("language", "code"),
    [
        (
            "python",
            "try: await page.goto({0!r})\nexcept Exception as error: print(error)\nawait page.goto({1!r})",
        ),
        (
            "nodejs",
            "await browser.openOrReuseTab({0!r}).catch(console.log); await browser.openOrReuseTab({1!r})",
        ),
    ],
)
def test_a_page_opens_after_one_that_was_refused(env, site, language, code):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        good = site.add("Fine")
        result = browser(env, language, code=code.format(f"http://127.0.0.1:{deaf.getsockname()[1]}/", good))
    assert "ERR_CONNECTION_REFUSED" in result.stdout
    assert (result.returncode, result.stderr) == (0, f"[bimode] Navigated to {good}\n")


def test_ego_browsers_calls_work(stage):
    url, name = stage.site.add("<title>Example</title>"), stage.env["BIMODE_SPACE"]
    code = f"""const task = await taskSpaces.useOrCreate({name!r});
    await taskSpaces.useOrCreate(task.id);
    await browser.openOrReuseTab({url!r}, {{ wait: true, timeout: 20000 }});
    console.log(task.id, (await page.info()).title);
    await browser.openOrReuseTab({url + "?after=60"!r}, {{ timeout: 100 }})"""
    result = stage.attempt(code, "nodejs")
    assert result.stdout == f"{name} Example\n"
    assert "Timeout 100ms exceeded" in result.stderr
    assert stage.run(f"print((await task_spaces.use_or_create({name!r})).id)") == name


@pytest.fixture(scope="module")
def staging(tmp_path_factory):
    """A site with a self-signed certificate."""
    pem = tmp_path_factory.mktemp("tls") / "site.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with Site(tls) as site:
        yield site


@pytest.mark.parametrize(
    ("language", "choose", "options"),
    [
        ("python", "task_spaces.use_or_create", f"ignore_https_errors=True, http_credentials={LOGIN}"),
        ("nodejs", "taskSpaces.useOrCreate", f"{{ ignoreHTTPSErrors: true, httpCredentials: {LOGIN} }}"),
    ],
)
def test_a_space_can_take_a_self_signed_certificate_and_a_password(stage, staging, language, choose, options):
    visit, name = f"await page.goto('{staging.origin}/private'); await page.snapshot()", uuid.uuid4().hex
    assert "ERR_CERT_AUTHORITY_INVALID" in stage.attempt(visit, language).stderr
    result = stage.attempt(f"await {choose}({name!r}, {options}); {visit}", language)
    stage.run(f"await task_spaces.close({name!r})")
    assert result.stdout.endswith("\nanswer\n") and "401" not in result.stderr
    too_late = stage.attempt(f"await {choose}({stage.env['BIMODE_SPACE']!r}, {options})", language)
    assert "is open already, without those options" in too_late.stderr


def test_a_daemon_can_give_those_to_every_space_and_the_password_to_one_site(own_home, stage, staging):
    login = staging.origin.replace("://", "://{username}:{password}@".format(**LOGIN))
    env = stage.env | {"BIMODE_HOME": str(own_home), "BIMODE_HTTP_CREDENTIALS": login}
    browser(env, "start", "--ignore-https-errors")
    browser(env, "open", f"{staging.origin}/private")
    assert browser(env, "read").stdout == "answer\n"
    assert "asks for a password" in browser(env, "open", f"{stage.site.origin}/private").stderr
