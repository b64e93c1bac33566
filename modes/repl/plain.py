"""The line editor for a dumb terminal or a pipe: prompts and echo, and never an escape code."""

import asyncio
import os

from .keyboard import END_OF_INPUT, ENTER, INTERRUPT, Keyboard
from .screen import MORE_PROMPT, PROMPT, Screen
from .session import Session


class PlainEditor:
    def __init__(self, keyboard: Keyboard, screen: Screen, session: Session) -> None:
        self._keyboard, self._screen, self._session = keyboard, screen, session
        self._echo = screen.echo if os.isatty(0) else lambda text: None

    def print_above(self, text: str) -> None:
        self._screen.output(text)

    async def read(self) -> str:
        arrived = asyncio.Event()
        self._keyboard.on_strokes = arrived.set
        self._echo(PROMPT)
        code, paste = "", ""
        while True:
            while not self._keyboard.strokes:
                if self._keyboard.ended:
                    if code.strip():
                        return code
                    raise EOFError
                if self._keyboard.idle:
                    self._screen.waiting(self._keyboard.bytes_read, more=bool(code))
                arrived.clear()
                await arrived.wait()
            text, pasted = self._keyboard.strokes.popleft()
            if pasted or text.isprintable() or text == "\t":
                code += text
                self._echo(text)
            elif text == ENTER:
                if self._session.is_ready_to_run(code, paste):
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
            elif text in ("\x7f", "\x08") and code[-1:] not in ("", "\n"):
                code = code[:-1]
                self._echo("\b \b")
            paste = paste + text if pasted else ""
