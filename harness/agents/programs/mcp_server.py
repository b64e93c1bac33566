"""The MCP server that an agent program starts, on stdio. It passes each call to the episode's tool server."""

import asyncio
import os
import sys
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from bimode.harness.episode.tool_client import ask

_URL = os.environ.get("BIMODE_TOOLS_URL", "")


async def _list_tools(
    context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    tools = [
        types.Tool(name=tool["name"], description=tool["description"], input_schema=tool["parameters"])
        for tool in await asyncio.to_thread(ask, _URL)
    ]
    return types.ListToolsResult(tools=tools)


async def _call_tool(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    reply = await asyncio.to_thread(ask, _URL, {"name": params.name, "arguments": params.arguments or {}})
    text = types.TextContent(text=reply.get("error") or reply["output"])
    shown = [
        types.ImageContent(data=each["data"], mime_type=each["media_type"])
        for each in reply.get("images", ())
    ]
    return types.CallToolResult(content=[text, *shown], is_error=reply.get("is_error", True))


async def _serve() -> None:
    server = Server("bimode", on_list_tools=_list_tools, on_call_tool=_call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    if not _URL:
        sys.exit("Start this server from the MCP config that `bimode run --agent command` gives its command.")
    asyncio.run(_serve())
