"""Whatever dies or hangs, the next call works or says why, and nothing is left running."""

import json
import os
import re
import signal
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from bimode.runtime import client
from bimode.runtime.home import Home, Unavailable
from bimode.runtime.internals import bundled_node
from tests.benchmarks.soak import soak
from tests.modes.driving import Driver, browser, printed
from tests.runtime.processes import daemon_of, main_browser, started_by, wait_until


@pytest.fixture
def alone(own_home):
    return os.environ | {"BIMODE_HOME": str(own_home)}


@pytest.mark.parametrize("victim", [daemon_of, main_browser], ids=["daemon", "chromium"])
def test_after_a_kill_it_restarts_once_and_says_what_was_lost(alone, victim, tmp_path):
    with Driver("repl", tmp_path, alone) as repl:
        repl.run("await task_spaces.use_or_create('shop'); x = 1")
        before = daemon_of(alone).children(recursive=True)
        victim(alone).kill()
        with ThreadPoolExecutor(5) as pool:
            calls = list(pool.map(lambda _: browser(alone, code="await page.evaluate('1 + 1')"), range(5)))
        assert [call.stdout for call in calls] == ["2\n"] * 5, [call.stderr for call in calls]
        (notice,) = [call.stderr for call in calls if call.stderr]
        assert "were lost: default, shop" in notice
        assert "variables are lost" in repl.run("1")
    wait_until(lambda: not set(before) & set(started_by(alone)))
    browser(alone, "stop")
    wait_until(lambda: not started_by(alone))


def test_it_starts_while_the_last_browser_is_still_writing_its_profile(alone):
    home = Home(alone["BIMODE_HOME"])
    home.create()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(printed, alone, "1 + 1")
        while not call.done():
            with suppress(OSError):
                Path(home.sockets, "t", "profile", str(time.monotonic_ns() % 500)).mkdir(parents=True)
    assert call.result() == "2"


def test_a_repl_that_loses_its_connection_reconnects_and_keeps_its_variables(env, tmp_path):
    with Driver("repl", tmp_path, env) as repl:
        (driver,) = psutil.Process(int(repl.run("import os; x = 6; os.getpid()"))).children()
        driver.kill()
        wait_until(lambda: "42" in repl.run("await page.evaluate(f'{x} * 7')"), timeout=20)
        repl.run("await page.context.browser.close()")
        assert repl.run("await page.evaluate(f'{x} * 7')").endswith("no longer work.\n42\n")


def test_a_call_in_flight_fails_when_its_driver_dies(env):
    kill = "asyncio.get_running_loop().call_later(0.3, psutil.Process().children()[0].kill)"
    result = browser(env, code=f"import asyncio, psutil\n{kill}\nawait page.evaluate('new Promise(() => 0)')")
    assert "driver has died" in result.stderr
    assert printed(env, "await page.evaluate('1 + 1')") == "2"


def test_a_spinning_worker_does_not_outlive_a_killed_daemon(alone):
    with subprocess.Popen(["bimode-browser", "python"], stdin=-1, stdout=-1, stderr=-1, env=alone) as call:
        call.stdin.write(b"print('go')\nsum(range(10 ** 15))")
        call.stdin.close()
        call.stdout.readline()
        daemon_of(alone).kill()
        assert b"ended while the code ran" in call.stderr.read()
    assert call.returncode == 3
    wait_until(lambda: not started_by(alone))


@pytest.mark.parametrize("wait", ["await asyncio.sleep(999)", "time.sleep(999)"])
def test_a_killed_client_stops_its_code_and_lets_it_clean_up(env, wait):
    with subprocess.Popen(["bimode-browser", "python"], stdin=-1, stdout=-1, env=env) as call:
        call.stdin.write(f"import asyncio, time\ntry:\n print('go')\n {wait}\n".encode())
        call.stdin.write(
            b"finally:\n await asyncio.sleep(0.01)\n await page.set_content('<title>stopped</title>')"
        )
        call.stdin.close()
        call.stdout.readline()
        call.kill()
    printed(env, "await page.wait_for_function('document.title == `stopped`', timeout=10_000)")


def test_a_frozen_daemon_is_replaced_and_one_of_another_version_is_named(alone, own_home, monkeypatch):
    printed(alone, "1")
    frozen = daemon_of(alone)
    frozen.send_signal(signal.SIGSTOP)
    monkeypatch.setattr(client, "GREETING_TIMEOUT_S", 3)
    assert client.ask(Home(str(own_home)), {"op": "status"}, alone)["pid"] != frozen.pid
    monkeypatch.setattr(client, "VERSION", "99")
    with pytest.raises(Unavailable, match="bimode-browser stop"):
        client.connect(Home(str(own_home)))


def test_an_idle_daemon_exits_and_journals_unfinished_code_alike_in_both_modes(alone, tmp_path):
    alone |= {"BIMODE_IDLE_SECONDS": "1", "BIMODE_JOURNAL": "journal.jsonl", "BIMODE_SPACE": "mine"}
    with Driver("repl", tmp_path, alone) as repl:
        assert "unfinished" in repl.run("print((1,")
        assert browser(alone, code="print((1,", cwd=tmp_path).returncode == 1
        assert "SyntaxError" in browser(alone, "repl", code="print((1,\n", cwd=tmp_path).stdout
    wait_until(lambda: not started_by(alone))
    assert not json.loads(browser(alone, "status", "--json").stdout)["running"]
    lines = map(json.loads, (tmp_path / "journal.jsonl").read_text().splitlines())
    ended = [line for line in lines if line["end"]]
    assert [each["front_end"] for each in ended] == ["repl", "heredoc", "repl"]
    assert {(each["space"], each["code"].strip(), each["status"]) for each in ended} == {
        ("mine", "print((1,", "error")
    }
    assert ended[1]["end"] > ended[1]["start"]


def test_everything_is_private_and_nothing_listens_on_tcp(env, home):
    printed(env, "1")
    places = Home(str(home))
    assert {stat.S_IMODE(os.stat(folder).st_mode) for folder in (places.state, places.sockets)} == {0o700}
    assert json.loads(browser(env, "status", "--json").stdout)["endpoint"].startswith(places.sockets)
    family = [daemon_of(env), *daemon_of(env).children(recursive=True)]
    listening = {c.pid for c in psutil.net_connections("tcp") if c.status == "LISTEN"}
    assert not listening & {process.pid for process in family}


def test_the_features_that_playwright_turns_off_stay_off(env):
    printed(env, "1")
    theirs, ours = re.findall(r"--disable-features=(\S+)", " ".join(main_browser(env).cmdline()))[-2:]
    assert set(theirs.split(",")) < set(ours.split(","))


def test_what_we_change_in_playwrights_driver_is_still_there_to_change():
    source = Path(bundled_node()[1], "lib", "coreBundle.js").read_text(encoding="utf-8")
    assert "this.retryWithProgressAndTimeouts(progress2, backoffScale, action)" in source
    assert source.count('reason: "Browser closed"') == 1


def test_a_missing_browser_is_status_3_with_the_cause(alone):
    result = browser(alone | {"BIMODE_CHROMIUM": "/no/such/browser"}, code="1")
    assert result.returncode == 3
    assert "/no/such/browser" in result.stderr
    assert printed(alone, "1") == "1"


def test_a_short_soak_ends_clean(own_home):
    outcome = soak(own_home, calls=40, fault_every=8, seed=3)
    assert outcome.problems == []
    assert sum(outcome.faults.values()) == 5
