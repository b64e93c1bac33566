"""Provide the code tool, which runs code and returns its output.

Variables persist between calls as in a REPL, but there is no terminal and nothing to start.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from bimode.runtime import client, wire
from bimode.runtime.home import Home, Unavailable

from ..heredoc import CODE_TOO_LONG, BlockingConnection
from ..options import Options
from .tool import MAX_WAIT_S, Arguments, Capture, Result


class CodeArguments(Arguments):
    code: str
    timeout: float = Field(wire.DEFAULT_TIMEOUT_S, gt=0, description="Seconds to wait at most.")


class CodeTool:
    name = "run_code"
    description = "Run code in the browser, and return its output."
    arguments = CodeArguments
    has_timer = False

    def __init__(self, language: str, cwd: Path, env: Mapping[str, str]) -> None:
        caller = {"cwd": str(cwd), "env": dict(env), "space": client.initial_space(dict(env))}
        self._request = Options([]).request("tool", language) | caller
        self._cwd = cwd
        self._connection = BlockingConnection(Home(env.get("BIMODE_HOME")), dict(env))

    def call(self, arguments: Mapping[str, Any], max_wait_s: float = MAX_WAIT_S) -> Result:
        given = CodeArguments.model_validate(arguments)
        capture = Capture()
        if len(given.code.encode(errors="replace")) > wire.MAX_CODE_BYTES:
            return Result(CODE_TOO_LONG)
        self._cwd.mkdir(parents=True, exist_ok=True)  # Earlier code may have removed the folder.
        request = self._request | {"code": given.code, "timeout": min(given.timeout, max_wait_s)}
        try:
            reason = self._connection.run(request, lambda stream, text: capture.write(text)).get("reason")
        except Unavailable as error:
            reason = str(error)
        return Result(capture.text(f"bimode-browser: {reason}" if reason else ""))

    def interrupt(self) -> None:
        """Interrupt the running call from another thread.

        The call then returns, and the variables are kept.
        """
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()
