"""What a team needs from its agent's everyday browser."""

import json
import os
import shutil
import subprocess
import time
import zipfile

import pytest

from bimode.runtime import chromium
from tests.modes.driving import browser, printed

PAGE = """<input type=file aria-label=Upload><a download=note.txt href="data:text/plain,saved">Save</a>
<a target=_blank href=popup.html>Open</a>"""


def test_screenshots_uploads_downloads_popups_and_traces(env, serve, tmp_path):
    serve("<title>popup</title>", "popup.html")
    (tmp_path / "cv.txt").write_text("my cv")
    first = f"""await browser.start_trace()
await browser.open_or_reuse_tab({serve(PAGE)!r})
await page.screenshot(path='shot.png')
await page.get_by_label('Upload').set_input_files('cv.txt')
async with page.expect_download() as download:
    await page.get_by_text('Save').click()
await (await download.value).save_as('note.txt')"""
    second = """print(await page.get_by_label('Upload').evaluate('input => input.files[0].text()'))
async with page.expect_popup() as popup:
    await page.get_by_text('Open').click()
await browser.switch_tab(await popup.value)
await page.wait_for_load_state()
await browser.stop_trace('trace.zip')
print(await page.title())"""
    assert printed(env, f"{first}\nawait page.screenshot()", tmp_path).endswith(" bytes>")
    assert printed(env, second, tmp_path) == "my cv\npopup"
    assert (tmp_path / "shot.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "note.txt").read_text() == "saved"
    assert b'"click"' in zipfile.ZipFile(tmp_path / "trace.zip").read("trace.trace")


def test_a_saved_login_starts_a_space_logged_in(env, serve, tmp_path):
    visit = f"await browser.open_or_reuse_tab({serve('hello')!r})\n"
    save = (
        "await page.evaluate('document.cookie = `me=1`')\nawait page.context.storage_state(path='login.json')"
    )
    printed(env, visit + save, tmp_path)
    use = "await task_spaces.use_or_create('saved', storage_state={!r})\n".format
    assert "Cannot read the saved login" in browser(env, code=use("missing.json"), cwd=tmp_path).stderr
    assert (
        printed(env, use("login.json") + visit + "await page.evaluate('document.cookie')", tmp_path)
        == "'me=1'"
    )


def test_attaching_uses_the_running_browser_and_leaves_it_running(own_home, serve, site, tmp_path):
    theirs, ours = (
        serve("<title>theirs</title><script>document.cookie = 'me=1'</script>"),
        serve("", "b.html"),
    )
    flags = (
        "--headless --no-first-run --disable-background-networking --disable-component-update --disable-sync"
    )
    flags += " --disable-quic --remote-debugging-port=0" + " --no-sandbox" * (os.geteuid() == 0)
    command = [chromium.find(), *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", theirs]
    chrome = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        port_file = tmp_path / "profile" / "DevToolsActivePort"
        while not (port_file.exists() and port_file.read_text()):
            assert chrome.poll() is None
            time.sleep(0.05)
        # A proxy that knows nothing of Chrome, and must not be asked for it.
        proxy = {"http_proxy": site.origin, "HTTP_PROXY": site.origin, "no_proxy": "", "NO_PROXY": ""}
        env = os.environ | proxy | {"BIMODE_HOME": str(own_home)}
        address = f"http://127.0.0.1:{port_file.read_text().split()[0]}"
        assert f"attached to {address}" in browser(env, "start", "--attach", address).stdout
        code = f"""await browser.open_or_reuse_tab({ours!r})
await page.wait_for_function('document.cookie')
print(await page.evaluate('document.cookie'), [tab['url'] for tab in await browser.list_tabs()])"""
        assert printed(env, code) == f"me=1 {[theirs, ours]}"
        late = "setTimeout(() => document.body.innerHTML = '<button>Late</button>', 300)"
        assert 'button "Late" [e1]' in printed(env, f"await page.evaluate({late!r})\nawait page.snapshot()")
        browser(env, "stop")
        assert chrome.poll() is None
    finally:
        chrome.terminate()
        chrome.wait()


@pytest.mark.skipif(not shutil.which("Xvfb"), reason="Xvfb is not installed")
def test_headed_mode_opens_a_real_window(own_home):
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=-1, text=True) as screen:
        env = os.environ | {"BIMODE_HOME": str(own_home), "DISPLAY": f":{screen.stdout.readline().strip()}"}
        try:
            assert browser(env, "start", "--headed").returncode == 0
            assert json.loads(browser(env, "status", "--json").stdout)["headed"]
            assert "Headless" not in printed(env, "await page.evaluate('navigator.userAgent')")
        finally:
            browser(env, "stop")
            screen.terminate()


KEEP = """await page.evaluate('''() => new Promise((done) => {
  document.cookie = 'session=1'; document.cookie = 'lasting=2; max-age=999'; localStorage.me = 3;
  const request = indexedDB.open('auth');
  request.onupgradeneeded = () => request.result.createObjectStore('keys').put(4, 'me');
  request.onsuccess = () => done(request.result.close());
})''')
"""
KEPT = """print(await page.evaluate('''() => new Promise((done) => {
  indexedDB.open('auth').onsuccess = ({ target }) => {
    target.result.transaction('keys').objectStore('keys').get('me').onsuccess = ({ target }) =>
      done([...document.cookie.split('; ').sort(), localStorage.me, target.result].join());
  };
})'''))"""


@pytest.mark.parametrize(
    ("language", "save"),
    [
        ("python", "await page.context.storage_state(path='login.json')"),
        ("nodejs", "await page.context().storageState({ path: 'login.json' })"),
    ],
)
def test_a_saved_login_has_what_the_site_keeps_in_indexeddb(env, serve, tmp_path, language, save):
    visit = f"await page.goto({serve('hello')!r})\n"
    printed(env, visit + KEEP)
    assert browser(env, language, code=save, cwd=tmp_path).returncode == 0
    use = f"await task_spaces.use_or_create('kept by {language}', storage_state='login.json')\n"
    assert (
        printed(env, f"{use}{visit}{KEPT}\nawait task_spaces.close()", tmp_path) == "lasting=2,session=1,3,4"
    )


def test_a_profile_keeps_logins_from_one_start_to_the_next(own_home, serve, tmp_path):
    env, visit = (
        os.environ | {"BIMODE_HOME": str(own_home)},
        f"await page.goto({serve('<div onclick=0>Hi')!r})\n",
    )
    assert str(tmp_path / "me") in browser(env, "start", "--profile", "me", cwd=tmp_path).stdout
    assert "clickable" in printed(env, f"{visit}{KEEP}await page.snapshot()")
    assert (
        printed(env, f"await task_spaces.use_or_create('other')\n{visit}print(await page.context.cookies())")
        == "[]"
    )
    second = env | {"BIMODE_HOME": str(tmp_path / "second")}
    assert (
        "Another browser has the profile" in browser(second, "start", "--profile", "me", cwd=tmp_path).stderr
    )
    browser(second, "stop")
    browser(env, "stop")
    assert browser(env, "start", "--profile", "me", cwd=tmp_path).returncode == 0
    assert printed(env, visit + KEPT) == "lasting=2,session=1,3,4"
    assert (tmp_path / "me").stat().st_mode & 0o077 == 0
