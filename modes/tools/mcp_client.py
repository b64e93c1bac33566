"""Start an MCP server on stdio, and wrap its tools as bimode tools. This module needs the mcp extra."""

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
from bimode.runtime.api_error import ApiError
from bimode.runtime.home import Home

from .tool import DEFAULT_WAIT_S, MAX_WAIT_S, Capture, MissingProgram, Result, Tool, unchecked_arguments

START_TIMEOUT_S = 60
MAX_NAME_CHARS = 64


class McpServerTools(NamedTuple):
    tools: list[Tool]
    instructions: str
    """The instructions that the server asks to have shown to the model."""


class _McpTool:
    has_timer = False

    def __init__(
        self, name: str, listed: types.Tool, client: Client, portal: BlockingPortal, image_folder: Path
    ) -> None:
        self.name = name
        self.description = listed.description or ""
        self.arguments = unchecked_arguments(listed.input_schema)
        self._name_on_server = listed.name
        self._client = client
        self._portal = portal
        self._image_folder = image_folder
        self._running: Future[types.CallToolResult] = Future()

    def call(self, arguments: Mapping[str, Any], max_wait_s: float = MAX_WAIT_S) -> Result:
        capture = Capture()
        wait_s = min(DEFAULT_WAIT_S, max_wait_s)
        self._running = self._portal.start_task_soon(
            self._client.call_tool, self._name_on_server, dict(arguments), 2 * wait_s
        )
        try:
            result = self._running.result(wait_s)
        except (TimeoutError, CancelledError):
            self.close()
            return Result(f"[the call was stopped after {wait_s:g} s]")
        except (MCPError, RuntimeError, ValueError) as error:  # The server has gone or broken the protocol.
            return Result(f"[the server failed: {error}]")
        parts = list(map(self._as_text, result.content))
        has_text = any(isinstance(part, types.TextContent) for part in result.content)
        if result.structured_content is not None and not has_text:
            parts.append(json.dumps(result.structured_content, ensure_ascii=False))
        capture.write("\n".join(parts))
        return Result(capture.text(), is_error=result.is_error)

    def _as_text(self, part: types.ContentBlock) -> str:
        """Return one part of a tool's result as text. An image is stored, and the text gives its path."""
        if not isinstance(part, types.ImageContent):
            content = part.resource if isinstance(part, types.EmbeddedResource) else part
            if text := getattr(content, "text", None):
                return str(text)
            return f"[{part.type} {getattr(content, 'uri', 'left out')}]"
        try:
            lines = images.store(base64.b64decode(part.data), self._image_folder)
            return "\n".join(f"[bimode] {line}" for line in lines)
        except (ApiError, ValueError) as error:
            return f"[bimode] An image was left out. {error}"

    def close(self) -> None:
        self._running.cancel()


@contextmanager
def open_server_tools(command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Iterator[McpServerTools]:
    """Run an MCP server for the duration of a `with` block, and yield its tools.

    Raises MissingProgram, with the end of the server's log, if the server does not start and list its tools.
    """
    program = StdioServerParameters(command=command[0], args=list(command[1:]), env=dict(env), cwd=cwd)
    with tempfile.TemporaryFile("w+") as log, start_blocking_portal() as portal, ExitStack() as stack:
        try:
            client = Client(stdio_client(program, log), read_timeout_seconds=START_TIMEOUT_S)
            stack.enter_context(portal.wrap_async_context_manager(client))
            page = portal.call(client.list_tools)
            listed = page.tools
            while page.next_cursor:
                page = portal.call(partial(client.list_tools, cursor=page.next_cursor))
                listed += page.tools
        except Exception as error:
            log.seek(0)
            reason = log.read()[-1000:].strip() or repr(error)
            raise MissingProgram(f"The MCP server {command[0]} did not start: {reason}") from error
        image_folder = images.folder_of(Home(env.get("BIMODE_HOME")))
        names = _provider_safe_names([each.name for each in listed])
        tools: list[Tool] = [
            _McpTool(names[each.name], each, client, portal, image_folder) for each in listed
        ]
        yield McpServerTools(tools, (client.instructions or "").strip())


def _provider_safe_names(names: Sequence[str]) -> dict[str, str]:
    """Map each MCP tool name to a unique name that model providers accept.

    MCP allows dots and up to 128 characters in a name, and providers do not. A valid name is kept as it is.
    """
    valid_name = re.compile(rf"[\w-]{{1,{MAX_NAME_CHARS}}}", re.ASCII)
    safe_names = {name: name for name in names if valid_name.fullmatch(name)}
    for name in names:
        if name in safe_names:
            continue
        base = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
        candidate = base[:MAX_NAME_CHARS]
        number = 1
        while candidate in safe_names.values():
            number += 1
            suffix = f"_{number}"
            candidate = base[: MAX_NAME_CHARS - len(suffix)] + suffix
        safe_names[name] = candidate
    return safe_names
