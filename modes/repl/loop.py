"""Run the REPL's main loop: read code, run it and print its output, until the user exits."""

import asyncio
import os
import signal
from typing import Protocol

from bimode.runtime.home import Home

from ..options import Options
from .connection import ReplConnection
from .keyboard import INTERRUPT, Keyboard, raw_terminal
from .plain_editor import PlainEditor
from .screen import ReplScreen

EXIT_COMMANDS = ("exit", "exit()", "quit", "quit()", ".exit")


class LineEditor(Protocol):
    async def read(self) -> str:
        """Return the next piece of code. Raises KeyboardInterrupt on Ctrl-C, and EOFError when input ends."""

    def print_above(self, text: str) -> None:
        """Print output from background code while the prompt is showing."""


def run(language: str, options: Options) -> int:
    # Create the screen first, because it removes the terminal tool's secret from the code's environment.
    screen = ReplScreen()
    connection = ReplConnection(options.request("repl", language) | {"tty": os.isatty(0)})
    with raw_terminal():
        connection.open()
        try:
            return asyncio.run(_read_and_run(screen, connection))
        except asyncio.CancelledError:
            return 128 + signal.SIGTERM


def _choose_editor(keyboard: Keyboard, screen: ReplScreen, connection: ReplConnection) -> LineEditor:
    is_dumb_terminal = os.environ.get("TERM", "").lower() in ("", "dumb", "unknown")
    if os.isatty(0) and os.isatty(1) and not is_dumb_terminal:
        from .editor import Editor

        return Editor(keyboard, screen, connection, Home().file(f"history.{connection.language}"))
    return PlainEditor(keyboard, screen, connection)


async def _read_and_run(screen: ReplScreen, connection: ReplConnection) -> int:
    keyboard = Keyboard()
    editor = _choose_editor(keyboard, screen, connection)
    loop = asyncio.get_running_loop()
    task = asyncio.current_task()
    assert task

    def press_interrupt() -> None:
        keyboard.press(INTERRUPT)
        keyboard.on_strokes()

    loop.add_signal_handler(signal.SIGINT, press_interrupt)
    loop.add_signal_handler(signal.SIGTERM, task.cancel)  # Exit in an orderly way, to restore the terminal.
    if os.isatty(0):
        screen.output("bimode-browser REPL. help() lists what is in scope; exit() leaves.\n")
    while True:
        connection.on_output = editor.print_above
        keyboard.on_interrupt = None
        try:
            code = await editor.read()
        except KeyboardInterrupt:
            screen.output("KeyboardInterrupt\n")
            continue
        except EOFError:
            return 0
        if code.strip() in EXIT_COMMANDS:
            return 0
        if code.strip():
            connection.on_output = screen.output
            keyboard.on_interrupt = connection.interrupt
            await connection.run(code)
            screen.end_line()
