"""An MCP server and tmux get what the other arms get, and leave nothing behind."""

import json
import sys

import pytest

from bimode.modes.registry import MODES
from bimode.modes.tools.tool import last_printed
from tests.harness.agents.model_server import ORIGIN, ModelServer, in_turn
from tests.harness.agents.playing import Errand, acted, counts, llm, replay, run_episode
from tests.programs import needs

SUITE = """
[[tasks]]
name = "greet"
prompt = "Read the greeting."
serve = "site"
start_url = "/"
login = "login.json"
files = "note.txt"
checks = [{ text = "Hello user=ann" }, { answer = "done" }]
"""


@pytest.mark.slow
@needs("playwright-mcp")
def test_a_model_plays_heredoc_against_playwrights_server_on_a_suite_with_a_saved_login(study):
    suite = study.folder / "suite"
    (suite / "suite.toml").write_text(SUITE)
    (suite / "note.txt").touch()
    (suite / "site/index.html").write_text(
        "<body><script>document.write('Hello ' + document.cookie)</script>"
    )
    cookie = {"name": "user", "value": "ann", "domain": "127.0.0.1", "path": "/"}
    (suite / "login.json").write_text(json.dumps({"cookies": [cookie], "origins": []}))

    def policy(seen):
        url = ORIGIN.search(seen.brief)[0]
        calls = [
            ("browser_navigate", {"url": url}),
            ("browser_take_screenshot", {"type": "png", "scale": "css"}),
        ]
        if "heredoc" in seen.brief:
            calls = MODES["heredoc"].script([f"await page.goto({url!r})"])
        return calls[len(seen.outputs) :][:1] or "done"

    with ModelServer(policy) as server:
        model = ("--agent", "llm", "--model", "scripted", "--base-url", server.url)
        arms = ("--arms", "heredoc,playwright-mcp", "--baseline", "heredoc")
        assert "Confounded" in study.run("--suite", "suite/suite.toml", *model, *arms, "--out", "run")
    exchanges, episodes = server.seen, {key.arm: each for key, each in study.episodes().items()}
    for arm, episode in episodes.items():
        server.seen = [
            seen for seen in exchanges if ("browser_navigate" in str(seen.body)) == (arm != "heredoc")
        ]
        assert episode.success == 1 and counts(episode, server) == server.counts()
    product = episodes["playwright-mcp"]
    assert (product.rounds, product.tool_calls, len(product.images)) == (None, 2, 1)
    assert product.token_split.brief > 3 * episodes["heredoc"].token_split.brief / 2
    assert "image_url" in str(exchanges) and not study.leftovers()


@needs("playwright-mcp")
@pytest.mark.slow
def test_a_products_browser_reaches_only_the_site_and_its_episode_replays(sites):
    own, other = sites

    def wander(episode):
        for url in (f"{other.url}/page", f"{own.url}/away", f"{own.url}/page"):
            episode.call("browser_navigate", {"url": url})
        return "42"

    task = Errand(origin=own.url)
    live = acted(wander, "playwright-mcp", task)
    assert other.paths == [] and [page.text for page in live.pages] == ["Welcome"]
    assert [page.text for page in replay(live, task).pages] == ["Welcome"]


SERVER = """
import os, time
from mcp.server import MCPServer
server = MCPServer("mine")
@server.tool()
def read(name: str) -> str:
    return f"{open(name).read()} {os.environ['WORD']} {os.getpid()}"
@server.tool()
def quit() -> str:
    os._exit(1)
server.run()
"""


@pytest.mark.slow
def test_any_mcp_server_is_an_arm_and_one_that_does_not_start_says_why():
    def use(episode):
        outputs = [episode.call("read", given).output for given in ({"name": "note"}, {})]
        return json.dumps([*outputs, episode.call("quit", {}).output, episode.call("read", {}).output])

    def arms(code):
        return {"mine": {"mcp": {"command": sys.executable, "args": ["-c", code], "env": {"WORD": "there"}}}}

    task = Errand(parts={"files": {"note": b"hello"}})
    read, wrong, *gone = json.loads(acted(use, "mine", task, own_arms=arms(SERVER)).answer)
    assert (
        read.startswith("hello there ") and "name" in wrong and all("server failed" in each for each in gone)
    )
    broken = acted(use, "mine", own_arms=arms("raise SystemExit('No licence.')"))
    assert broken.error_kind == "agent-start" and "No licence." in broken.reason


RICH_SERVER = """
import json, sys
tools = [{"name": "page.click", "inputSchema": {"type": "object", "properties": {"x": True}}}]
for line in sys.stdin:
    asked = json.loads(line)
    given = asked.get("params") or {}
    failed = {"content": [{"type": "text", "text": "No such button."}], "isError": True}
    found = {"content": [], "structuredContent": {"clicked": given.get("name")}}
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mine", "version": "1"},
            "instructions": "Click before you read.",
        },
        "tools/list": {"tools": tools},
        "tools/call": found if given.get("arguments") else failed,
    }.get(asked["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "No such method."}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
"""


@pytest.mark.slow
def test_a_model_is_told_all_that_the_mcp_specification_lets_a_server_say():
    arms = {"mine": {"mcp": {"command": sys.executable, "args": ["-c", RICH_SERVER]}}}
    with ModelServer(in_turn([("page_click", {"x": [1]})], [("page_click", {})], "42")) as server:
        episode = run_episode(llm(server), "mine", own_arms=arms)
    told, clicked, failed = (server.seen[-1].body["messages"][index]["content"] for index in (0, 2, 4))
    assert "Click before you read." in told and json.loads(clicked) == {"clicked": "page.click"}
    assert failed.startswith("[the tool reported an error]\nNo such button.")
    assert [call.is_error for call in episode.calls] == [False, True]
    assert [tool["function"]["name"] for tool in server.seen[0].body["tools"]] == ["page_click"]


@needs("tmux")
@pytest.mark.slow
def test_an_episodes_tmux_server_is_its_own():
    def use(episode):
        assert (
            "no server running" in (listed := episode.call("shell", {"command": "tmux ls"}).output)
            or "No such" in listed
        )
        outputs = [episode.call(*call).output for call in episode.mode.script(["x = 6", "x * 7"])]
        return last_printed(outputs[-1])

    episode = acted(use, "repl-tmux")
    assert (episode.answer, episode.rounds) == ("42", 2)
