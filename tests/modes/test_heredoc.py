"""A heredoc runs as the caller's own process would, and leaves only tabs and cookies behind."""

import subprocess
import sys

import pytest

from bimode.runtime import wire
from tests.modes.driving import browser, printed


def test_it_runs_in_the_callers_directory_and_environment(env, tmp_path):
    code = "import os, local\nprint(os.getcwd(), os.environ['WHO'], local.VALUE)"
    for value in (1, 2):
        (tmp_path / "local.py").write_text(f"VALUE = {value}")
        assert printed(env | {"WHO": "me"}, code, tmp_path) == f"{tmp_path} me {value}"
    assert printed(env, "import os; 'WHO' in os.environ") == "False"


def test_only_tabs_and_cookies_reach_the_next_call(env, serve, tmp_path):
    url = serve("<title>real</title>")
    first = f"""
import asyncio, builtins, subprocess, sys, io
secret = builtins.leak = 1
await browser.open_or_reuse_tab({url!r})
await page.evaluate("document.cookie = 'a=1'")
page.on("load", lambda _: print("listener"))
await page.route("**/*", lambda route: route.fulfill(body="<title>fake</title>", content_type="text/html"))
await page.add_init_script("window.injected = true")
async def tick():
    while True:
        await asyncio.sleep(0.01)
        print("task", file=sys.__stdout__)
asyncio.create_task(tick())
asyncio.get_running_loop().call_later(0.3, print, "timer")
subprocess.Popen("sleep 0.3; echo child", shell=True)
sys.stdout = io.StringIO()
"""
    printed(env, first)
    second = """
import asyncio, builtins
await page.reload()
await asyncio.sleep(0.5)
print('secret' in globals(), hasattr(builtins, 'leak'), await page.evaluate("[document.title, document.cookie, !!window.injected]"))
"""  # noqa: E501
    assert printed(env, second) == "False False ['real', 'a=1', False]"


def test_a_thread_does_not_reach_the_next_call(env):
    printed(
        env, "import threading, time\nthreading.Thread(target=time.sleep, args=(60,), name='stray').start()"
    )
    assert "stray" not in printed(env, "import threading; threading.enumerate()")


def test_output_streams_before_the_code_ends(env, tmp_path):
    code = b"import os, time\nprint('early')\nwhile not os.path.exists('seen'): time.sleep(0.01)"
    with subprocess.Popen(["bimode-browser", "python"], stdin=-1, stdout=-1, env=env, cwd=tmp_path) as call:
        call.stdin.write(code)
        call.stdin.close()
        assert call.stdout.readline() == b"early\n"
        (tmp_path / "seen").touch()
    assert call.returncode == 0


def test_long_output_keeps_its_head_and_tail(env):
    output = printed(env, "for n in range(50_000): print(n)")
    assert output.startswith("0\n1\n")
    assert output.endswith("49999")
    assert "characters of output cut" in output
    assert len(output) < wire.DEFAULT_MAX_OUTPUT + 100


def test_a_traceback_shows_only_the_agents_lines(env):
    go = "async def go():\n    await page.get_by_role('button', name='Nope').click(timeout=100)\nawait go()"
    result = browser(env, code=f"print(page._impl_obj._timeout_settings.timeout(None))\n{go}")
    assert "8000" in result.stdout  # What it would have waited.
    assert result.returncode == 1
    assert [line.split(",")[0] for line in result.stderr.splitlines() if "File" in line] == [
        '  File "<code 1>"'
    ] * 2
    assert "Timeout 100ms" in result.stderr
    assert 'get_by_role("button", name="Nope")' in result.stderr


@pytest.mark.parametrize(
    ("words", "code", "status", "message"),
    [
        (["python"], "import sys; sys.exit(3)", 1, "SystemExit: 3"),
        (["python"], "page.title()", 0, "put `await` before it"),
        (["python"], "import asyncio; asyncio.run(page.title())", 1, "await main()"),
        (["python"], "#" * (wire.MAX_CODE_BYTES + 1), 2, "longer than"),
        (["python", "--timeout", "soon"], "", 2, "--timeout takes a number"),
        (["python", "script.py"], "", 2, "Code goes on stdin"),
        (["pyton"], "", 2, "no command 'pyton'"),
    ],
    ids=range(7),
)
def test_mistakes_get_a_status_and_a_cause(env, words, code, status, message):
    result = browser(env, *words, code=code)
    assert result.returncode == status
    assert message in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_code_saved_on_windows_runs(env, encoding):
    code = "if True:\r\n    print('é')\r\n".encode(encoding)
    assert (
        subprocess.run(["bimode-browser", "python"], input=code, env=env, stdout=-1).stdout == "é\n".encode()
    )


def test_the_heredoc_path_imports_nothing_slow():
    code = "import sys; a = set(sys.modules); import bimode.modes.main, bimode.modes.heredoc; print(*set(sys.modules) - a)"  # noqa: E501
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert {name.split(".")[0] for name in imported} <= {"bimode", "_socket", "marshal"}
    assert "bimode.runtime.client" in imported


@pytest.mark.parametrize("mode", ["heredoc", "repl"])
def test_a_skill_teaches_its_mode_from_the_briefs_source(env, mode):
    skill = browser(env, "skill", mode).stdout
    assert skill.startswith("---\nname: bimode-browser\ndescription: ")
    assert ("bimode-browser repl" in skill) == (mode == "repl")
    assert printed(env, "help()") in skill
