"""Provide a minimal line editor for a dumb terminal or a pipe.

It prompts and echoes, with no escape codes.
"""

import asyncio
import os

from .connection import ReplConnection
from .keyboard import END_OF_INPUT, ENTER, INTERRUPT, Keyboard
from .screen import MORE_PROMPT, PROMPT, ReplScreen

_BACKSPACE_KEYS = ("\x7f", "\x08")


class PlainEditor:
    def __init__(self, keyboard: Keyboard, screen: ReplScreen, connection: ReplConnection) -> None:
        self._keyboard = keyboard
        self._screen = screen
        self._connection = connection
        self._is_tty = os.isatty(0)

    def _echo(self, text: str) -> None:
        if self._is_tty:
            self._screen.echo(text)

    def print_above(self, text: str) -> None:
        self._screen.output(text)

    async def read(self) -> str:
        arrived = asyncio.Event()
        self._keyboard.on_strokes = arrived.set
        self._echo(PROMPT)
        code = ""
        paste = ""
        while True:
            while not self._keyboard.strokes:
                if self._keyboard.ended:
                    if code.strip():
                        return code
                    raise EOFError
                if self._keyboard.idle:
                    self._screen.mark_waiting(self._keyboard.bytes_read, more=bool(code))
                arrived.clear()
                await arrived.wait()
            text, pasted = self._keyboard.strokes.popleft()
            if pasted or text.isprintable() or text == "\t":
                code += text
                self._echo(text)
            elif text == ENTER:
                if self._connection.is_ready_to_run(code, paste):
                    self._echo("\n")
                    return code
                code += "\n"
                self._echo("\n" + MORE_PROMPT)
            elif text == INTERRUPT:
                self._echo("\n")
                raise KeyboardInterrupt
            elif text == END_OF_INPUT and not code:
                self._echo("\n")
                raise EOFError
            elif text in _BACKSPACE_KEYS and code and not code.endswith("\n"):
                code = code[:-1]
                self._echo("\b \b")
            if pasted:
                paste += text
            else:
                paste = ""
