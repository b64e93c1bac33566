"""The tools of any MCP server on stdio. Importing this needs the mcp extra."""

import base64
import json
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client

from bimode.runtime import images
from bimode.runtime.home import Home
from bimode.runtime.mistake import Mistake

from .tool import DEFAULT_WAIT_S, LONGEST_WAIT_S, Capture, Missing, Result, Tool, unchecked_arguments

START_S = 60
MAX_NAME_CHARS = 64


class Offered(NamedTuple):
    tools: list[Tool]
    instructions: str
    """What the server wants a model to be told."""


class _ServersTool:
    has_timer = False

    def __init__(
        self, name: str, listed: types.Tool, client: Client, portal: BlockingPortal, folder: Path
    ) -> None:
        self.name, self._servers_name, self.description = name, listed.name, listed.description or ""
        self.arguments = unchecked_arguments(listed.input_schema)
        self._client, self._portal, self._folder = client, portal, folder
        self._running: Future[types.CallToolResult] = Future()

    def call(self, arguments: Mapping[str, Any], longest_s: float = LONGEST_WAIT_S) -> Result:
        capture, wait_s = Capture(), min(DEFAULT_WAIT_S, longest_s)
        self._running = self._portal.start_task_soon(
            self._client.call_tool, self._servers_name, dict(arguments), 2 * wait_s
        )
        try:
            result = self._running.result(wait_s)
        except (TimeoutError, CancelledError):
            self.close()
            return Result(f"[the call was stopped after {wait_s:g} s]")
        except (
            MCPError,
            RuntimeError,
            ValueError,
        ) as error:  # It has gone, or its reply breaks the protocol.
            return Result(f"[the server failed: {error}]")
        parts = list(map(self._as_text, result.content))
        has_text = any(isinstance(part, types.TextContent) for part in result.content)
        if result.structured_content is not None and not has_text:
            parts.append(json.dumps(result.structured_content, ensure_ascii=False))
        capture.write("\n".join(parts))
        return Result(capture.text(), is_error=result.is_error)

    def _as_text(self, part: types.ContentBlock) -> str:
        inner = part.resource if isinstance(part, types.EmbeddedResource) else part
        if not isinstance(part, types.ImageContent):
            return str(getattr(inner, "text", None) or f"[{part.type} {getattr(inner, 'uri', 'left out')}]")
        try:
            lines = images.keep(base64.b64decode(part.data), self._folder)
            return "\n".join(f"[bimode] {line}" for line in lines)
        except (Mistake, ValueError) as error:
            return f"[bimode] An image was left out. {error}"

    def close(self) -> None:
        self._running.cancel()


@contextmanager
def servers_tools(command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Iterator[Offered]:
    """Start the server. Raises Missing, with its last words, if it does not list its tools."""
    program = StdioServerParameters(command=command[0], args=list(command[1:]), env=dict(env), cwd=cwd)
    with tempfile.TemporaryFile("w+") as log, start_blocking_portal() as portal, ExitStack() as stack:
        try:
            client = Client(stdio_client(program, log), read_timeout_seconds=START_S)
            stack.enter_context(portal.wrap_async_context_manager(client))
            page = portal.call(client.list_tools)
            listed = page.tools
            while page.next_cursor:
                page = portal.call(partial(client.list_tools, cursor=page.next_cursor))
                listed += page.tools
        except Exception as error:
            log.seek(0)
            said = log.read()[-1000:].strip() or repr(error)
            raise Missing(f"The MCP server {command[0]} did not start: {said}") from error
        folder = images.folder_of(Home(env.get("BIMODE_HOME")))
        names = _providers_names([each.name for each in listed])
        tools: list[Tool] = [_ServersTool(names[each.name], each, client, portal, folder) for each in listed]
        yield Offered(tools, (client.instructions or "").strip())


def _providers_names(names: Sequence[str]) -> dict[str, str]:
    """MCP allows dots and 128 characters in a tool's name, and providers do not."""
    given = {name: name for name in names if re.fullmatch(rf"[\w-]{{1,{MAX_NAME_CHARS}}}", name, re.A)}
    for name in names:
        plain, number = re.sub(r"[^\w-]", "_", name, flags=re.A), 1
        while name not in given:
            suffix = f"_{number}" if number > 1 else ""
            if (candidate := plain[: MAX_NAME_CHARS - len(suffix)] + suffix) not in given.values():
                given[name] = candidate
            number += 1
    return given
