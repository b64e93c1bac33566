"""Read, run, and print, until the person or program leaves."""

import asyncio
import os
import signal
from typing import Protocol

from bimode.runtime.home import Home

from ..options import Options
from .keyboard import INTERRUPT, Keyboard, raw_terminal
from .plain import PlainEditor
from .screen import Screen
from .session import Session

LEAVING = ("exit", "exit()", "quit", "quit()", ".exit")


class LineEditor(Protocol):
    async def read(self) -> str:
        """The next piece of code. Raises KeyboardInterrupt if it is dropped, and EOFError at the end."""

    def print_above(self, text: str) -> None:
        """Show what background code prints while the prompt is up."""


def run(language: str, options: Options) -> int:
    screen = Screen()  # First, since it takes the driver's secret out of the environment that code gets.
    session = Session(options.request("repl", language) | {"tty": os.isatty(0)})
    with raw_terminal():
        session.open()
        try:
            return asyncio.run(_converse(screen, session))
        except asyncio.CancelledError:
            return 128 + signal.SIGTERM


def _editor(keyboard: Keyboard, screen: Screen, session: Session) -> LineEditor:
    if os.isatty(0) and os.isatty(1) and os.environ.get("TERM", "").lower() not in ("", "dumb", "unknown"):
        from .editor import Editor

        return Editor(keyboard, screen, session, Home().file(f"history.{session.language}"))
    return PlainEditor(keyboard, screen, session)


async def _converse(screen: Screen, session: Session) -> int:
    keyboard = Keyboard()
    editor = _editor(keyboard, screen, session)
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def press_interrupt() -> None:
        keyboard.press(INTERRUPT)
        keyboard.on_strokes()

    loop.add_signal_handler(signal.SIGINT, press_interrupt)
    loop.add_signal_handler(signal.SIGTERM, task.cancel)  # So that the terminal's settings are restored.
    if os.isatty(0):
        screen.output("bimode-browser REPL. help() lists what is in scope; exit() leaves.\n")
    while True:
        session.on_output, keyboard.on_interrupt = editor.print_above, None
        try:
            code = await editor.read()
        except KeyboardInterrupt:
            screen.output("KeyboardInterrupt\n")
            continue
        except EOFError:
            return 0
        if code.strip() in LEAVING:
            return 0
        if code.strip():
            session.on_output, keyboard.on_interrupt = screen.output, session.interrupt
            await session.run(code)
            screen.end_line()
