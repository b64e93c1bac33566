"""The REPL as a person types at it, and as Codex writes to it."""

import asyncio
import errno
import io
import os

import pexpect
import pytest

from bimode.modes.repl.keyboard import Keyboard
from tests.modes.driving import Driver, browser


@pytest.fixture
def spawn(env, tmp_path):
    children = []

    def start(term):
        child = pexpect.spawn(
            "bimode-browser", ["repl"], env=env | {"TERM": term}, cwd=tmp_path, encoding="utf-8", timeout=60
        )
        child.delaybeforesend = None
        child.logfile_read = io.StringIO()
        children.append(child)
        child.expect_exact(">>>")
        return child

    yield start
    for child in children:
        child.close(force=True)


@pytest.mark.parametrize("term", ["xterm-256color", "dumb"])
def test_a_program_written_without_bracketed_paste_runs_whole(spawn, term):
    child = spawn(term)
    long_line = f"s = '{'y' * 20_000}'"
    child.send(
        f"def f():\r\n\ta = 6\r\n\r\n\treturn a * 7\r\n{long_line}\r\n"
        "for _ in 'x':\r\n\tprint(f() + len(s))\r\n"
    )
    child.expect_exact("20042")
    assert "Error" not in child.logfile_read.getvalue()
    assert term != "dumb" or "\x1b" not in child.logfile_read.getvalue()


def test_a_long_line_sent_while_code_runs_is_not_cut(spawn):
    child = spawn("dumb")
    child.send("import time; print('go' * 2); time.sleep(0.5)\n")
    child.expect_exact("gogo")
    child.send(f"len('{'z' * 10_000}') + 1\n")
    child.expect_exact("10001")


def test_a_person_gets_completion_blocks_and_history(spawn):
    child = spawn("xterm-256color")
    child.send("await page.tit\t")
    child.expect_exact("le")
    child.send("() + 'o' + 'k'\r")
    child.expect_exact("'ok'")
    child.expect_exact(">>>")
    for keys, shown in (("for n in (1, 2):", ":"), ("\r", "..."), ("print(n * 111)", "111"), ("\r", "...")):
        child.send(keys)
        child.expect_exact(shown)
    child.send("\r")
    child.expect_exact("222")
    child.expect_exact(">>>")
    child.sendeof()
    child.expect(pexpect.EOF)
    again = spawn("xterm-256color")
    again.send("\x1b[A")
    again.expect_exact("111")
    again.send("\r")
    again.expect_exact("222")


@pytest.mark.parametrize("margin", ["    ", "\t"])
def test_a_block_typed_line_by_line_with_its_own_indentation_runs_as_typed(margin, tmp_path, env):
    lines = ["for n in (1, 2):", f"{margin}if n > 1:", f"{margin * 2}n *= 111", f"{margin}n += 1", "else:"]
    with Driver("repl", tmp_path, env | {"TERM": "tmux-256color"}) as repl:
        for line in [*lines, f"{margin}print(n * 3)", ""]:
            for keys in filter(None, (line, "\r")):
                repl.tool._pty.send(keys)
                shown = repl.tool._pty.collect(30)
    assert shown == "669\n>>> "


def test_input_that_cannot_be_waited_for_is_read_to_its_end(monkeypatch):
    def refuse(*arguments):  # As kqueue does for /dev/null.
        raise OSError(errno.EINVAL, "Invalid argument")

    async def read():
        monkeypatch.setattr(asyncio.get_running_loop(), "add_reader", refuse)
        return Keyboard()

    saved = os.dup(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    try:
        assert asyncio.run(read()).ended
    finally:
        os.dup2(saved, 0)
        os.close(saved)


@pytest.mark.parametrize("code", ["while True: pass", "await asyncio.sleep(60)"])
def test_an_interrupt_stops_the_code_and_keeps_the_variables(code, tmp_path, env):
    with Driver("repl", tmp_path, env) as driver:
        driver.run("import asyncio; kept = 7")
        running = driver.tool.call({"action": "write", "input": code, "timeout": 0.7})
        assert running.text.startswith("[still running")
        interrupted = driver.tool.call({"action": "interrupt"})
        assert interrupted.control
        assert interrupted.text.endswith("KeyboardInterrupt\n>>> ")
        assert driver.run("kept") == "7\n"


@pytest.mark.parametrize("term", ["xterm-256color", "dumb"])
def test_the_event_loop_runs_while_the_repl_is_idle(term, tmp_path, env):
    code = "import asyncio\nasync def later():\n    await asyncio.sleep(0.2)\n    open('done', 'w').close()\n"
    with Driver("repl", tmp_path, env | {"TERM": term}) as driver:
        driver.run(code + "task = asyncio.create_task(later())")
        browser(env, code="import os, time\nwhile not os.path.exists('done'): time.sleep(0.02)", cwd=tmp_path)
        assert driver.run("task.done()") == "True\n"


def test_leaving_is_a_control_call_and_a_new_repl_has_no_variables(tmp_path, env):
    with Driver("repl", tmp_path, env) as driver:
        assert not driver.tool.call({"action": "write", "input": "x = 1"}).control
        left = driver.tool.call({"action": "write", "input": "exit()"})
        assert (left.text, left.control) == ("[the REPL exited with status 0]", True)
        driver.tool.call({"action": "start"})
        assert "NameError" in driver.run("x")


def test_the_repl_reads_a_pipe_outside_an_episode(env):
    assert browser(env, "repl", code="x = 6\nx * 7\n").stdout == "42\n"
