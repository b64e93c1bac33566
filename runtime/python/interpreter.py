"""Run Python with top-level await in one set of variables, and print the value of a trailing expression."""

import ast
import asyncio
import builtins
import inspect
import linecache
import rlcompleter
import sys
from collections.abc import Coroutine
from typing import Any

from ..redaction import redact_logins, redact_storage_state
from . import tracebacks

MAX_PRINTED_BYTES = 1000
_COMPILE_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


class Interpreter:
    def __init__(self) -> None:
        self.variables: dict[str, Any] = {"__name__": "__main__", "__builtins__": builtins}
        self._source_names: list[str] = []

    async def run(self, source: str, preparation: Coroutine[Any, Any, None]) -> str:
        """Await `preparation`, run `source`, print any error, and return `ok`, `error` or `interrupted`."""
        try:
            await preparation
            await self._execute(source)
        except SystemExit as exit_request:
            if exit_request.code in (None, 0):
                return "ok"
            tracebacks.write_stderr(f"{type(exit_request).__name__}: {exit_request.code}\n")
        except (KeyboardInterrupt, asyncio.CancelledError) as stopped:
            task = asyncio.current_task()
            if isinstance(stopped, KeyboardInterrupt) or (task and task.cancelling()):
                tracebacks.print_error(KeyboardInterrupt().with_traceback(stopped.__traceback__))
                return "interrupted"
            tracebacks.print_error(stopped)
        except BaseException as error:
            tracebacks.print_error(error)
        else:
            return "ok"
        return "error"

    async def _execute(self, source: str) -> None:
        source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        name = f"{tracebacks.AGENT_FILE_PREFIX}{len(self._source_names) + 1}>"
        self._source_names.append(name)
        # Tracebacks find the lines of this made-up file name in linecache.
        linecache.cache[name] = (len(source), None, [line + "\n" for line in source.split("\n")], name)
        module = ast.parse(source, name)
        last = module.body[-1] if module.body else None
        if isinstance(last, ast.Expr):
            module.body.pop()
        # The statements and the trailing expression are both compiled first, so a syntax error runs nothing.
        parts = [compile(module, name, "exec", _COMPILE_FLAGS, dont_inherit=True)]
        if isinstance(last, ast.Expr):
            parts.append(compile(ast.Expression(last.value), name, "eval", _COMPILE_FLAGS, dont_inherit=True))
        for code in parts:
            value = eval(code, self.variables)
            if code.co_flags & inspect.CO_COROUTINE:
                value = await value
        if inspect.iscoroutine(value):
            value.close()
            tracebacks.write_stderr(f"{value.__qualname__}() did not run: put `await` before it.\n")
        elif value is not None:
            sys.stdout.write(redact_logins(_display(redact_storage_state(value))) + "\n")
            vars(builtins)["_"] = value

    def complete(self, text: str) -> list[str]:
        """Return the names that complete `text`, for the REPL's Tab key."""
        completer = rlcompleter.Completer(self.variables)
        matches = completer.attr_matches(text) if "." in text else completer.global_matches(text)
        return [match.rstrip("() :") for match in matches]

    def forget(self) -> None:
        self.variables.clear()
        for name in self._source_names:
            linecache.cache.pop(name, None)


def _display(value: object) -> str:
    """Return the text to print for the value of a trailing expression."""
    # Do not print, say, the whole image that `page.screenshot` returns.
    if isinstance(value, bytes) and len(value) > MAX_PRINTED_BYTES:
        return f"<{len(value):,} bytes>"
    if isinstance(value, str) and "\n" in value:  # The repr of a snapshot would be one line full of escapes.
        return value
    return repr(value)
