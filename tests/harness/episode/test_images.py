"""Code shows an image in the same way in every mode, and it reaches the model."""

import json
import shlex
import sys

import pytest

from bimode.base.errors import BimodeError
from bimode.modes.registry import MODES
from tests.harness.agents.model_server import Failure, ModelServer, in_turn
from tests.harness.agents.playing import acted, llm, run_episode

SHOW = "await browser.show(await page.screenshot())"
SHOWING = MODES["heredoc"].script([SHOW])


@pytest.mark.parametrize("arm", ["heredoc", "repl-js", "repl-tmux", "code-tool", "commands"])
@pytest.mark.slow
def test_an_image_is_stored_once_and_counted_each_time_that_it_is_shown(arm):
    step = "bimode-browser screenshot a.png; bimode-browser show a.png" if arm == "commands" else SHOW
    episode = acted(lambda e: [e.call(*call) for call in e.mode.script([step, step])] and "42", arm)
    (image,) = episode.images
    assert [call.images for call in episode.calls[-2:]] == [[image.id]] * 2
    assert (image.width, image.height) == (1280, 800)
    assert "<home>/daemon/images/2.png" in episode.calls[-1].output
    assert 2 * 1366 < episode.token_split.tool_output < 2 * 1366 + 500


@pytest.mark.parametrize(
    ("model", "field"),
    [
        ("scripted", "image_url"),
        ("openai-responses:gpt-5.5", "input_image"),
        ("anthropic:claude-sonnet-4-6", '"type": "image"'),
        ("google:gemini-3.8-flash", "inline_data"),
        ("bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0", '"image": {'),
        ("openrouter:anthropic/claude-sonnet-4.6", "image_url"),
        ("azure:gpt-5.5", "image_url"),
        ("ollama:qwen3-vl", "image_url"),
    ],
)
@pytest.mark.slow
def test_a_screenshot_arrives_as_an_image_in_each_providers_request(model, field):
    with ModelServer(in_turn(SHOWING, "42")) as server:
        episode = run_episode(llm(server, model))
    sent = json.dumps(server.seen[1].body)
    assert field in sent and episode.images[0].data[:32] in sent and episode.success


@pytest.mark.slow
def test_a_model_without_vision_gets_a_note():
    with ModelServer(
        in_turn(SHOWING, "42", SHOWING, Failure(400, "This model does not support images."))
    ) as server:
        run_episode(llm(server, options={"vision": False}))
        with pytest.raises(BimodeError, match="vision = false"):
            run_episode(llm(server))
    told = server.seen[1].body["messages"][-1]
    assert told["role"] == "tool" and "You cannot see images" in told["content"]


BY_MCP = """
import asyncio, json, sys
from mcp import Client, StdioServerParameters
async def main(config, call):
    async with Client(StdioServerParameters(**json.load(open(config))["mcpServers"]["bimode"])) as client:
        print((await client.call_tool(*json.loads(call))).content[1].data)
asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.slow
def test_a_program_gets_the_image_through_the_http_tools_and_mcp():
    command = shlex.join([sys.executable, "-c", BY_MCP, "{mcp_config}", json.dumps(SHOWING[0])])
    episode = run_episode({"agent": "command", "command": command})
    assert episode.answer == episode.images[0].data
