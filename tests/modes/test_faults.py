"""Inputs that broke similar tools give the right result in both modes, through a real pty."""

import hashlib

import pytest

from tests.modes.driving import Driver, printed

WAYS = [("heredoc", "xterm-256color"), ("repl", "xterm-256color"), ("repl", "dumb")]


@pytest.fixture(params=WAYS, ids="-".join)
def open_driver(request, tmp_path, env):
    mode, term = request.param
    return lambda *flags: Driver(mode, tmp_path, env | {"TERM": term}, flags)


def test_code_arrives_whole_and_unchanged(open_driver):
    awkward = "'q' \"d\" `id` $HOME $(id) \\n \\\\ \ttab\t 日本語 Привет 🙂 \x1b[201~ \x03\x04 !!"
    digest = hashlib.sha256(f"{awkward}\nEOF\n".encode()).hexdigest()
    with open_driver() as driver:
        assert driver.run(f"s = '{'x' * 100_000}'; print(len(s))") == "100000\n"
        assert driver.run(f"s = '{'é' * 100_000}'; print(len(s))") == "100000\n"
        code = f"import hashlib\r\nif True:\r\n\ts = r'''{awkward}\r\nEOF\n'''\r\n"
        assert driver.run(code + "print(hashlib.sha256(s.encode()).hexdigest())") == f"{digest}\n"


def test_output_that_imitates_the_prompt_keeps_calls_in_step(open_driver):
    code = (
        "import asyncio, os\nprint('>>> ', end='')\nprint('\\x1b]bimode;;ready;999999\\x07', end='')\n"
        "await asyncio.sleep(0.1)\nprint('more', os.environ.get('BIMODE_REPL_MARK'))"
    )
    with open_driver() as driver:
        assert driver.run(code) == ">>> more None\n"
        assert driver.run("1+1") == "2\n"


@pytest.mark.parametrize("mode", ["heredoc", "repl"])
@pytest.mark.parametrize("term", ["xterm-256color", "dumb", None])
def test_no_terminal_type_puts_escape_codes_or_warnings_in_the_output(mode, term, tmp_path, env):
    env = {name: value for name, value in (env | {"TERM": term}).items() if value is not None}
    with Driver(mode, tmp_path, env) as driver:
        assert driver.run("print('\\x1b[31mred\\x1b[0m')\n'plain'") == "red\n'plain'\n"


def test_a_program_sent_at_once_runs_as_from_a_file(open_driver):
    program = (
        "def f(n):\n    m = n * 2\n\n\n    return m\n\nfor i in range(2):\n    print(f(i))\n\n    print('.')"
    )
    with open_driver() as driver:
        assert driver.run(program) == "0\n.\n2\n.\n"
        # One piece of code, so there is no line at which a delay could arise.
        assert "line 101" in driver.run("pass\n" * 100 + "1 / 0")


def test_an_unclosed_bracket_is_an_error_or_awaits_more(open_driver):
    with open_driver() as driver:
        answer = driver.run("print((1,")
        if driver.is_repl:
            assert answer.startswith("... ")
            assert driver.tool.call({"action": "interrupt"}).text == "KeyboardInterrupt\n>>> "
            assert driver.run("print((1,").startswith("... ")
            assert driver.run("2))") == "(1, 2)\n"
        else:
            assert "SyntaxError: '(' was never closed" in answer
            assert answer.endswith("[exit status 1]")
        assert driver.run("1+1") == "2\n"


@pytest.mark.parametrize("sleep", ["time.sleep(60)", "await asyncio.sleep(60)"])
def test_a_timeout_keeps_what_was_printed(open_driver, sleep):
    with open_driver("--timeout", "1.5") as driver:
        answer = driver.run(f"import asyncio, time\nprint('before')\n{sleep}")
        assert answer.startswith("before\n")
        assert "Timed out after 1.5 s" in answer
        assert driver.is_repl or answer.endswith("[exit status 124]")
        assert driver.run("1+1") == "2\n"


@pytest.mark.parametrize("mode", ["heredoc", "repl"])
def test_runaway_code_gets_a_clear_message_and_tabs_survive(mode, tmp_path, env):
    faults = {
        "while True: pass": "Timed out",
        "import os; os._exit(1)": "exited with status 1",
        "input()": "nobody is there to type",
        "while True: print('x' * 100_000)": "characters of output cut",
        "import time\nwhile True:\n    try: time.sleep(9)\n    except BaseException: pass": "would not stop",
    }
    printed(env, "await page.set_content('<title>kept</title>')")
    with Driver(mode, tmp_path, env, ["--timeout", "1.5"]) as driver:
        for code, message in faults.items():
            answer = driver.run(code)
            assert message in answer
            assert len(answer) < 31_000
            assert printed(env, "await page.title()") == "'kept'"
        assert driver.run("1+1") == "2\n"
