"""What an agent can reach. Every server is the test's own, on loopback."""

import shlex
import socket
import sys
import threading

import psutil
import pytest

from bimode.base.hosts import Address, addresses_of
from bimode.harness.sandbox import network
from bimode.harness.sandbox.outside import Sandbox
from bimode.harness.sandbox.view import FileView
from bimode.tasks import Check
from tests.harness.agents.playing import Errand, acted, run_code, run_episode, run_shell
from tests.programs import needs
from tests.runtime.processes import wait_until

pytestmark = pytest.mark.slow
FETCH = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"


def fetch(url):
    return shlex.join([sys.executable, "-c", FETCH, url])


def reached(url, task, **settings):
    """By a program, and by the browser."""

    def act(episode):
        run_shell(episode, fetch(url))
        run_code(episode, f"await page.goto({url!r}); await page.inner_text('body')")

    return ["Welcome" in call.output for call in acted(act, task=task, **settings).calls]


def test_a_local_task_reaches_its_site_and_no_other_port(sites):
    own, other = sites
    task = Errand(parts={"start_url": own.url})
    assert reached(own.url, task) == [True, True]
    assert reached(other.url, task) == [False, False] and other.paths == []


def test_an_allowed_host_is_reached_and_so_is_any_on_a_task_that_needs_the_network(sites):
    own, other = sites
    assert reached(other.url, Errand(origin=own.url), allow_host=[other.url]) == [True, True]
    assert reached(other.url, Errand(needs_network=True)) == [True, True]


def test_a_program_reaches_the_model_that_a_passed_variable_names(sites, monkeypatch):
    model, other = sites
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("SOME_PAGE", other.url)
    options = {"pass_env": ["ANTHROPIC_BASE_URL", "SOME_PAGE"]}
    assert (
        "Welcome" in run_episode({"agent": "command", "command": fetch(model.url), "options": options}).answer
    )
    refused = run_episode({"agent": "command", "command": fetch(other.url), "options": options})
    assert refused.error_kind == "agent-start" and "--allow-host" in refused.reason and other.paths == []


@pytest.mark.parametrize("host", ["model.invalid", "192.0.2.7"])
def test_a_distant_host_keeps_its_name_and_its_low_port_inside(sites, monkeypatch, host):
    """Whatever the relay is asked for, it connects to the test's own server."""
    asked = []

    def connect(address):
        asked.append(address)
        return socket.create_connection(("127.0.0.1", sites[0].server_port))

    monkeypatch.setattr(network, "_connect", connect)
    assert "Welcome" in acted(lambda e: run_shell(e, fetch(f"http://{host}/")), allow_host=[host]).answer
    assert asked == [Address(host, 80)]


def test_the_relay_goes_through_the_users_own_proxy(monkeypatch):
    heard = []

    def serve():
        with listener.accept()[0] as connection, connection.makefile("rb") as request:
            heard.extend(iter(lambda: request.readline().decode().strip(), ""))
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://ada:secret@127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        network._connect(Address("model.invalid", 443)).close()
    assert (
        heard[0].startswith("CONNECT model.invalid:443")
        and "Proxy-Authorization: Basic YWRhOnNlY3JldA==" in heard
    )


def test_a_program_that_is_refused_a_host_is_told_the_option():
    episode = run_episode({"agent": "command", "command": fetch("https://model.invalid/v1")})
    assert episode.reason.endswith("add: --allow-host model.invalid:443")


def test_a_page_that_is_refused_a_host_is_named_if_the_episode_fails(serve, sites, capsys):
    url = serve(f"<script src='{sites[1].url}/app.js'></script>")
    task = Errand(parts={"start_url": url})
    acted(lambda episode: run_code(episode, f"await page.goto({url!r})") and "42", task=task)
    assert capsys.readouterr().err == ""
    acted(lambda episode: run_code(episode, f"await page.goto({url!r})"), task=task)
    assert f"--allow-host 127.0.0.1:{sites[1].server_port}" in capsys.readouterr().err


@pytest.mark.parametrize("arm", ["heredoc", pytest.param("playwright-mcp", marks=needs("playwright-mcp"))])
def test_a_check_outside_reads_the_browser_inside(serve, arm):
    url = serve("<script>localStorage.word = 'kept'</script>")

    def act(episode):
        if arm == "heredoc":
            run_code(episode, f"await page.goto({url!r})")
        else:
            episode.call("browser_navigate", {"url": url})

    def check(outcome):
        with outcome.context() as context:
            return [Check("stored", context.pages[-1].evaluate("localStorage.word") == "kept")]

    assert acted(act, arm, Errand(parts={"start_url": url, "check": check})).success == 1


def test_a_closed_sandbox_leaves_no_thread_or_socket_behind(sites):
    def held():
        return threading.active_count(), psutil.Process().num_fds()

    before = held()
    with Sandbox(FileView(), hosts=addresses_of(sites[0].url)) as sandbox:
        sandbox.start_daemon()
        sandbox.run_code(f"await page.goto({sites[0].url!r})", sandbox.env | sandbox.proxy_variables)
    wait_until(lambda: all(now <= then for now, then in zip(held(), before, strict=True)), 20)
