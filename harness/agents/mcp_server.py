"""The MCP server that an agent product starts, on stdio. It passes each call to the episode's tool server."""

import asyncio
import json
import os
import sys
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server


def _ask(call: dict[str, Any] | None = None) -> Any:
    data = None if call is None else json.dumps(call).encode()
    try:
        with build_opener(ProxyHandler({})).open(os.environ["BIMODE_TOOLS_URL"], data) as reply:
            return json.load(reply)
    except HTTPError as refusal:
        return {"output": json.load(refusal)["error"], "malformed": True}


async def _list_tools(
    context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    tools = [
        types.Tool(name=tool["name"], description=tool["description"], input_schema=tool["parameters"])
        for tool in await asyncio.to_thread(_ask)
    ]
    return types.ListToolsResult(tools=tools)


async def _call_tool(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    reply = await asyncio.to_thread(_ask, {"name": params.name, "arguments": params.arguments or {}})
    return types.CallToolResult(
        content=[types.TextContent(text=reply["output"])], is_error=reply["malformed"]
    )


async def _serve() -> None:
    server = Server("bimode", on_list_tools=_list_tools, on_call_tool=_call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    if "BIMODE_TOOLS_URL" not in os.environ:
        sys.exit("Start this server from the MCP config that `bimode run --agent command` gives its command.")
    asyncio.run(_serve())
