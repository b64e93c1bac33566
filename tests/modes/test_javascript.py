"""JavaScript through both modes: the API, the faults that broke similar tools, and what a heredoc leaves."""

import json
import re

import pytest

from tests.modes.driving import Driver, browser, printed

SHOP = "<title>Shop</title><h1>Lamps</h1><button onclick='this.innerText = confirm(`Sure?`)'>Buy</button>"


@pytest.fixture(params=["heredoc-js", "repl-js"])
def mode(request):
    return request.param


@pytest.fixture
def js(mode, tmp_path, env):
    with Driver(mode, tmp_path, env) as driver:
        yield driver


@pytest.fixture
def repl(tmp_path, env):
    with Driver("repl-js", tmp_path, env) as driver:
        yield driver


def node(env, code, cwd=None):
    result = browser(env, "nodejs", code=code, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return (result.stdout + result.stderr).strip()


def test_code_arrives_whole_and_unchanged(js):
    assert js.run(f'"{"x" * 100_000}".length') == "100000\n"
    assert js.run('console.log(">>> "); console.log("more")') == ">>> \nmore\n"
    assert js.run("1+1") == "2\n"
    assert js.run(";\n" * 100) == ""
    program = "function twice(n) {\n\n  return 2 * n;\n\n}\nfor (const n of [1, 2])\n  console.log(twice(n))"
    assert js.run(program) == "2\n4\n"
    text = "'\" $HOME \\n \t 日本語 Привет"
    assert js.run(f"const t = String.raw`{text}`;\r\nconsole.log(t + '`')\r\n") == f"{text}`\n"


@pytest.mark.parametrize("term", ["xterm-256color", None])
def test_any_terminal_gives_plain_output(mode, tmp_path, env, term):
    env = {name: value for name, value in (env | {"TERM": term}).items() if value}
    with Driver(mode, tmp_path, env) as js:
        assert js.run("{ a: [1, 'b'] }") == "{ a: [ 1, 'b' ] }\n"


def test_an_unclosed_bracket_is_an_error_in_a_heredoc(env):
    result = browser(env, "nodejs", code="console.log('ran');\nconst a = [1,")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("SyntaxError")


def test_the_repl_awaits_the_rest_of_unfinished_code_but_not_of_wrong_code(repl):
    for start in ["f(1", "[1,", "if (true) {", "`a", "`${1", "/* note", "try {}", "1 +", "await g(() => {"]:
        assert "unfinished" in repl.run(start), start
        repl.tool.call({"action": "interrupt"})
    for wrong in ["f(1 2)", "'open", "1 +* 2", "}"]:
        assert repl.run(wrong).startswith("SyntaxError"), wrong
    assert "unfinished" in repl.run("Math.max(1,")
    assert repl.run("5)") == "5\n"


def test_a_timeout_keeps_the_output_and_stops_the_code(mode, tmp_path, env):
    with Driver(mode, tmp_path, env, ["--timeout", "2"]) as js:
        output = js.run("console.log('before'); await new Promise((done) => setTimeout(done, 60000))")
        assert output.startswith("before\n") and "Timed out after 2 s" in output
        js.run("while (true) try { await page.evaluate('window.n = (window.n ?? 0) + 1') } catch {}")
        twice = "const n = await page.evaluate('n'); await page.waitForTimeout(200); "
        assert js.run(twice + "n > 0 && n === (await page.evaluate('n'))") == "true\n"


def test_an_interrupted_repl_keeps_its_variables_through_garbage_collection(tmp_path, env):
    with Driver("repl-js", tmp_path, env, ["--timeout", "1"]) as js:
        js.run("const kept = 7")
        assert "Timed out" in js.run("while (true) {}")
        assert "Timed out" in js.run("await new Promise(() => {})")
        js.run("require('v8').setFlagsFromString('--expose-gc'); require('vm').runInNewContext('gc')()")
        assert js.run("await page.title(); kept") == "7\n"


def test_runaway_code_gets_a_clear_message_and_tabs_survive(mode, tmp_path, env, serve):
    printed(env, f"await browser.open_or_reuse_tab({serve(SHOP)!r})")
    with Driver(mode, tmp_path, env, ["--timeout", "2"]) as js:
        for code, message in [
            ("await 0; while (true) {}", "would not stop"),
            ("process.kill(process.pid, 'SIGKILL')", "killed by signal 9"),
            ("process.exit(3); console.log('after')", "process.exit(3)"),
            ("await require('readline/promises').createInterface(process.stdin).question('?')", "nobody"),
            ("while (true) console.log('x'.repeat(9999))", "characters of output cut"),
        ]:
            output = js.run(code)
            assert message in output and "after\n" not in output, code
        assert js.run("await page.title()") == "'Shop'\n"


def test_the_repl_keeps_and_redeclares_const_and_let(repl):
    repl.run("const a = await Promise.resolve(1); let b = 2; function f() { return a + b }")
    assert repl.run("f()") == "3\n"
    assert repl.run("const a = 10; let b = 20; a + b") == "30\n"


def test_tab_completes_variables_and_properties(tmp_path, env):
    with Driver("repl-js", tmp_path, env | {"TERM": "xterm"}) as js:

        def complete_and_run(typed):
            js.tool._pty.send(f"{typed}\t")
            js.tool._pty.collect(30)
            return js.run("")

        assert complete_and_run("typeof page.getByRol") == "'function'\n"  # Even before the first round.
        js.run("const lampCount = 4")
        assert complete_and_run("lampC") == "4\n"


def test_errors_show_the_agents_lines_and_no_others(js):
    output = js.run(
        "async function buy() {\n  await page.locator('b').click({ timeout: 50 });\n}\nawait buy()"
    )
    assert output.startswith("TimeoutError: locator.click: Timeout 50ms exceeded.")
    assert re.findall(r"^ +at (\S+):\d+  ", output, re.MULTILINE)[0] == "code-1:2"
    assert ".js" not in output and "node:" not in output
    assert 'no option "url"' in js.run("await page.snapshot({ url: true })")
    assert "Hint: Write `const fs = require" in js.run("import fs from 'fs'")


def test_refs_dialogs_and_tabs_work_as_in_python(js, env, serve):
    url = serve(SHOP)
    assert (
        js.run(f"await browser.openOrReuseTab({url!r})")
        == f"Page {{ url: '{url}' }}\n[bimode] Navigated to {url}\n"
    )
    snapshot = js.run("await page.snapshot()")
    assert snapshot.strip() == printed(env, "await page.snapshot()")
    click = f"await page.getByRef('{re.search(r'e[0-9]+', snapshot)[0]}').click(); "
    read = "await page.getByRole('button').innerText()"
    assert js.run(click + read) == (
        "[dialog] confirm \"Sure?\" was dismissed by the space's policy. See help().\n'false'\n"
    )
    js.run("await page.snapshot()")  # The button's name has changed.
    assert js.run(f"page.once('dialog', (d) => d.accept()); {click}{read}").endswith("listener.\n'true'\n")
    assert "is stale" in js.run("await page.reload(); " + click)
    assert js.run("(await browser.listTabs()).map((tab) => tab.title)") == "[ 'Shop' ]\n"
    assert js.run("(await page.evaluate('[1]')) instanceof Array") == "true\n"


def test_nothing_of_a_heredoc_reaches_the_next(env, serve, tmp_path):
    (tmp_path / "mine.js").write_text("module.exports = 1")
    node(
        env,
        """
        const a = 1; var b = 2; globalThis.c = 3; process.d = 4; process.env.E = "5"; Array.prototype.f = 6;
        const tick = () => console.log("tick");
        setInterval(tick, 5); require("timers").setInterval(tick, 5).unref(); require("./mine.js");
        page.on("load", tick); process.on("custom", tick);
        await page.route("**", (route) => route.abort());
        (async () => { while (true) await page.title().then(tick, tick) })(); undefined
        """,
        tmp_path,
    )
    (tmp_path / "mine.js").write_text("module.exports = 2")
    look = f"""
        await page.goto({serve(SHOP)!r}); process.emit("custom"); await page.waitForTimeout(100);
        const types = [typeof a, typeof b, typeof c, typeof process.d, typeof process.env.E, typeof [].f];
        console.log(...new Set(types), require("./mine.js"))"""
    assert node(env, look, tmp_path).startswith("undefined 2\n[bimode] Navigated")


def test_a_worker_stays_warm_unless_the_code_left_something_open(env):
    first = node(env, "process.pid")
    assert node(env, "require('net').createServer().listen(0, '127.0.0.1').unref(); process.pid") == first
    assert node(env, "process.pid") != first


def test_a_program_that_ends_in_a_promise_is_awaited(env):
    assert node(env, "async function main() { await page.title(); console.log('end') }\nmain()") == "end"


def test_the_articles_samples_run(outside_data, env, repl, serve):
    article = (outside_data / "ego-browser-article.de.txt").read_text(encoding="utf-8")
    article = article.replace('"https://example.com"', json.dumps(serve("<h1>Example Domain</h1>")))
    program = re.search(r"ego-browser nodejs <<'EOF'\n(.*?)\nEOF", article, re.DOTALL)[1]
    assert node(env, program).startswith("Example Domain\n[bimode] Navigated")
    typed = re.findall(r"^> (await .*)", article, re.MULTILINE)
    assert [repl.run(line) for line in typed][1] == "'Example Domain'\n"
