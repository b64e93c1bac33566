"""The line editor for a person: history, completion, colour and multi-line editing, on prompt_toolkit."""

import asyncio
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.history import FileHistory
from prompt_toolkit.input import Input
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.lexers import DynamicLexer, Lexer, PygmentsLexer

from .keyboard import ENTER, INTERRUPT, Keyboard
from .screen import MORE_PROMPT, PROMPT, Screen
from .session import Session

LONGEST_DRAWN = 5_000
"""Longer code is neither coloured nor, if it runs at once, laid out: both take seconds on a 100 KB line."""


class _KeyboardInput(Input):
    """Feeds prompt_toolkit from our keyboard, which owns the tty between prompts too."""

    def __init__(self, keyboard: Keyboard) -> None:
        self.paste = ""
        """What was pasted just before the latest key."""
        self._keyboard = keyboard
        self._pasting = False

    def read_keys(self) -> list[KeyPress]:
        keys: list[KeyPress] = []
        parser = Vt100Parser(keys.append)
        while self._keyboard.strokes:
            text, pasted = self._keyboard.strokes.popleft()
            self.paste = (self.paste if self._pasting else "") + (text if pasted else "")
            self._pasting = pasted
            if pasted:
                keys.append(KeyPress(Keys.BracketedPaste, text))
            else:
                parser.feed_and_flush(text)
                if text in (ENTER, INTERRUPT):  # What follows may belong to the next prompt.
                    asyncio.get_running_loop().call_soon(lambda: self._keyboard.on_strokes())
                    break
        return keys

    def attach(self, input_ready_callback: Callable[[], None]) -> AbstractContextManager[None]:
        return self._listening(input_ready_callback)

    def detach(self) -> AbstractContextManager[None]:
        return self._listening(lambda: None)

    @contextmanager
    def _listening(self, callback: Callable[[], None]) -> Iterator[None]:
        before, self._keyboard.on_strokes = self._keyboard.on_strokes, callback
        asyncio.get_running_loop().call_soon(lambda: self._keyboard.on_strokes())
        try:
            yield
        finally:
            self._keyboard.on_strokes = before

    @property
    def closed(self) -> bool:
        return self._keyboard.ended and not self._keyboard.strokes

    def raw_mode(self) -> AbstractContextManager[None]:
        return nullcontext()

    cooked_mode = raw_mode

    def fileno(self) -> int:
        return 0

    def typeahead_hash(self) -> str:
        return "bimode"


class _Names(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        if word := re.search(r"[A-Za-z_$][\w.$]*$", document.current_line_before_cursor[-200:]):
            for name in self._session.complete(word[0]):
                yield Completion(name, -len(word[0]), display=name.rpartition(".")[2])


class Editor:
    def __init__(self, keyboard: Keyboard, screen: Screen, session: Session, history: str) -> None:
        self._keyboard, self._screen, self._session = keyboard, screen, session
        self._input = _KeyboardInput(keyboard)
        self._colours: Lexer | None = None
        self._offered_margin: Document | None = None
        """The text as it stood when we last indented a new line."""
        self._indents_itself = False
        """Whether this piece of code comes with its own indentation, as from a program under tmux."""
        os.environ["PROMPT_TOOLKIT_NO_CPR"] = "1"  # A program at the other end would never answer.
        self._prompt: PromptSession[str] = PromptSession(
            PROMPT,
            prompt_continuation=MORE_PROMPT,
            multiline=True,
            input=self._input,
            history=FileHistory(history),
            completer=_Names(session),
            complete_while_typing=False,
            reserve_space_for_menu=4,
            lexer=DynamicLexer(self._lexer),
            key_bindings=self._bindings(),
        )
        self._prompt.app.after_render += lambda _: self._report_waiting()

    def _lexer(self) -> Lexer | None:
        if not 0 < len(self._prompt.default_buffer.text) < LONGEST_DRAWN:
            return None
        if self._colours is None:  # Pygments is slow to load, so the first prompt does not wait for it.
            from pygments.lexers import get_lexer_by_name

            self._colours = PygmentsLexer(type(get_lexer_by_name(self._session.language)))
        return self._colours

    def _report_waiting(self) -> None:
        if self._keyboard.idle and not self._prompt.app.is_done:
            self._screen.waiting(self._keyboard.bytes_read, more=bool(self._prompt.default_buffer.text))

    def _bindings(self) -> KeyBindings:
        bindings = KeyBindings()
        editing = has_focus("DEFAULT_BUFFER")

        @bindings.add("enter", filter=editing)
        def enter(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            code, paste = buffer.text, self._input.paste
            recalled = code in buffer.history.get_strings()
            if buffer.complete_state and buffer.complete_state.current_completion:
                buffer.complete_state = None
            elif buffer.document.on_last_line and self._session.is_ready_to_run(
                code, code if recalled else paste
            ):
                if len(code) < LONGEST_DRAWN:
                    buffer.validate_and_handle()
                else:
                    buffer.text = f"[{len(code):,} characters]"
                    event.app.exit(result=code)
            else:
                self._indents_itself |= bool(paste)
                opens_block = buffer.document.current_line_before_cursor.rstrip().endswith((":", "{"))
                buffer.newline(copy_margin=not self._indents_itself)
                if opens_block and not self._indents_itself:
                    buffer.insert_text("    ")
                self._offered_margin = buffer.document

        @bindings.add(" ", filter=editing & Condition(lambda: self._at_margin()))
        def space(event: KeyPressEvent) -> None:
            self._withdraw_margin()
            event.current_buffer.insert_text(" ")

        @bindings.add("tab", filter=editing & Condition(lambda: self._at_margin()))
        def indent(event: KeyPressEvent) -> None:
            self._withdraw_margin()
            event.current_buffer.insert_text("    ")

        @bindings.add(Keys.BracketedPaste, filter=editing)
        def paste(event: KeyPressEvent) -> None:
            if event.data[:1] in (" ", "\t"):
                self._withdraw_margin()
            event.current_buffer.insert_text(event.data)

        return bindings

    def _withdraw_margin(self) -> None:
        """Indentation that is typed on a new line replaces ours, there and on the lines after it."""
        buffer = self._prompt.default_buffer
        if buffer.document == self._offered_margin:
            buffer.delete_before_cursor(len(buffer.document.current_line_before_cursor))
            self._offered_margin, self._indents_itself = None, True

    def _at_margin(self) -> bool:
        return not self._prompt.default_buffer.document.current_line_before_cursor.strip()

    def print_above(self, text: str) -> None:
        def show() -> None:
            self._screen.output(text)
            self._screen.end_line()

        context = self._prompt.app.context
        if self._prompt.app.is_running and context:
            context.copy().run(run_in_terminal, show)
        else:
            show()

    async def read(self) -> str:
        self._offered_margin, self._indents_itself = None, False
        return await self._prompt.prompt_async(handle_sigint=False)
