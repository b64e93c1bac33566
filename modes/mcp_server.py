"""Implement `bimode-browser mcp`, which offers the code tool as an MCP server on stdin and stdout."""

import asyncio
import base64
import os
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from bimode.runtime import VERSION, images
from bimode.runtime.home import Home

from .mode import CodeMode
from .tools.code import CodeTool
from .tools.tool import NO_OUTPUT, schema


class _McpHandlers:
    def __init__(self, language: str) -> None:
        self._tool = CodeTool(language, Path.cwd(), os.environ)
        self._call_lock = asyncio.Lock()
        # The usage guide goes into the tool's description, because an MCP client gets no brief, and not every
        # client shows a server's instructions to its model.
        self._description = f"{self._tool.description}\n\n{CodeMode('tool', language).usage()}"

    async def list_tools(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        tool = types.Tool(
            name=self._tool.name, description=self._description, input_schema=schema(self._tool)
        )
        return types.ListToolsResult(tools=[tool])

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if params.name != self._tool.name:
                raise LookupError(f"There is no tool {params.name!r}. Use {self._tool.name}.")
            output = await self._run(params.arguments or {})
        except (LookupError, ValidationError) as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        pictures = [
            types.ImageContent(
                data=base64.b64encode(each.path.read_bytes()).decode(), mime_type=each.media_type
            )
            for each in images.mentioned_in(output, images.folder_of(Home()))
        ]
        return types.CallToolResult(content=[types.TextContent(text=output or NO_OUTPUT), *pictures])

    async def _run(self, arguments: dict[str, Any]) -> str:
        """Run one call of the code tool in a thread, and return its output.

        If the call is cancelled, its code is interrupted, and the next call waits until that code has
        stopped.
        """
        await self._call_lock.acquire()
        running = asyncio.ensure_future(asyncio.to_thread(self._tool.call, arguments))
        running.add_done_callback(lambda _: self._call_lock.release())
        try:
            return (await asyncio.shield(running)).text
        except asyncio.CancelledError:
            self._tool.interrupt()
            raise


async def _serve(language: str) -> None:
    handlers = _McpHandlers(language)
    server = Server(
        "bimode", version=VERSION, on_list_tools=handlers.list_tools, on_call_tool=handlers.call_tool
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def run(language: str) -> int:
    asyncio.run(_serve(language))
    return 0
