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

from ..masking import without_logins, without_session
from . import tracebacks

LONGEST_SHOWN_BYTES = 1000
_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


class Interpreter:
    def __init__(self) -> None:
        self.variables: dict[str, Any] = {"__name__": "__main__", "__builtins__": builtins}
        self._sources: list[str] = []

    async def run(self, source: str, preparation: Coroutine[Any, Any, None]) -> str:
        try:
            await preparation
            await self._execute(source)
        except SystemExit as leaving:
            if leaving.code in (None, 0):
                return "ok"
            tracebacks.say(f"{type(leaving).__name__}: {leaving.code}\n")
        except (KeyboardInterrupt, asyncio.CancelledError) as stopped:
            task = asyncio.current_task()
            if isinstance(stopped, KeyboardInterrupt) or (task and task.cancelling()):
                tracebacks.show(KeyboardInterrupt().with_traceback(stopped.__traceback__))
                return "interrupted"
            tracebacks.show(stopped)
        except BaseException as error:
            tracebacks.show(error)
        else:
            return "ok"
        return "error"

    async def _execute(self, source: str) -> None:
        source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        name = f"{tracebacks.AGENT_FILE}{len(self._sources) + 1}>"
        self._sources.append(name)
        linecache.cache[name] = (len(source), None, [line + "\n" for line in source.split("\n")], name)
        module = ast.parse(source, name)
        last = module.body[-1] if module.body else None
        if isinstance(last, ast.Expr):
            module.body.pop()
        # Both are compiled before either runs, so a syntax error anywhere runs nothing.
        parts = [compile(module, name, "exec", _FLAGS, dont_inherit=True)]
        if isinstance(last, ast.Expr):
            parts.append(compile(ast.Expression(last.value), name, "eval", _FLAGS, dont_inherit=True))
        for code in parts:
            value = eval(code, self.variables)
            if code.co_flags & inspect.CO_COROUTINE:
                value = await value
        if inspect.iscoroutine(value):
            value.close()
            tracebacks.say(f"{value.__qualname__}() did not run: put `await` before it.\n")
        elif value is not None:
            sys.stdout.write(without_logins(_display(without_session(value))) + "\n")
            vars(builtins)["_"] = value

    def complete(self, text: str) -> list[str]:
        completer = rlcompleter.Completer(self.variables)
        matches = completer.attr_matches(text) if "." in text else completer.global_matches(text)
        return [match.rstrip("() :") for match in matches]

    def forget(self) -> None:
        self.variables.clear()
        for name in self._sources:
            linecache.cache.pop(name, None)


def _display(value: object) -> str:
    if isinstance(value, bytes) and len(value) > LONGEST_SHOWN_BYTES:  # `page.screenshot` returns its image.
        return f"<{len(value):,} bytes>"
    # Text of several lines, such as a snapshot, is for reading; its repr would be one line of escapes.
    return value if isinstance(value, str) and "\n" in value else repr(value)
