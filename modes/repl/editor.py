"""Provide the REPL's full line editor, with history, completion, colour and multi-line editing.

It is built on prompt_toolkit. plain_editor.py is used where the terminal cannot support it.
"""

import asyncio
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.history import FileHistory
from prompt_toolkit.input import Input
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.lexers import DynamicLexer, Lexer, PygmentsLexer

from .connection import ReplConnection
from .keyboard import ENTER, INTERRUPT, Keyboard
from .screen import MORE_PROMPT, PROMPT, ReplScreen

MAX_DRAWN_CHARS = 5_000
"""Longer code is not coloured, nor drawn if it runs at once. Either takes seconds on a 100 KB line."""


class _KeyboardInput(Input):
    """Supplies prompt_toolkit with keys from the REPL's `Keyboard`.

    The `Keyboard` has to own the tty, because it also reads it between prompts.
    """

    def __init__(self, keyboard: Keyboard) -> None:
        self.paste = ""
        """The text that was pasted just before the latest key, or "" if that key followed typing."""
        self._keyboard = keyboard
        self._pasting = False

    def read_keys(self) -> list[KeyPress]:
        keys: list[KeyPress] = []
        parser = Vt100Parser(keys.append)
        while self._keyboard.strokes:
            text, pasted = self._keyboard.strokes.popleft()
            if not self._pasting:
                self.paste = ""
            self._pasting = pasted
            if pasted:
                self.paste += text
                keys.append(KeyPress(Keys.BracketedPaste, text))
            else:
                parser.feed_and_flush(text)
                if text in (ENTER, INTERRUPT):  # What follows may belong to the next prompt.
                    asyncio.get_running_loop().call_soon(lambda: self._keyboard.on_strokes())
                    break
        return keys

    def attach(self, input_ready_callback: Callable[[], None]) -> AbstractContextManager[None]:
        return self._with_callback(input_ready_callback)

    def detach(self) -> AbstractContextManager[None]:
        return self._with_callback(lambda: None)

    @contextmanager
    def _with_callback(self, callback: Callable[[], None]) -> Iterator[None]:
        before = self._keyboard.on_strokes
        self._keyboard.on_strokes = callback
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


class _NameCompleter(Completer):
    def __init__(self, connection: ReplConnection) -> None:
        self._connection = connection

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        if word := re.search(r"[A-Za-z_$][\w.$]*$", document.current_line_before_cursor[-200:]):
            for name in self._connection.complete(word[0]):
                yield Completion(name, -len(word[0]), display=name.rpartition(".")[2])


class Editor:
    def __init__(
        self, keyboard: Keyboard, screen: ReplScreen, connection: ReplConnection, history: str
    ) -> None:
        self._keyboard = keyboard
        self._screen = screen
        self._connection = connection
        self._input = _KeyboardInput(keyboard)
        self._pygments_lexer: Lexer | None = None
        self._after_auto_indent: Document | None = None
        """The buffer as it was just after the editor last indented a new line automatically."""
        self._has_own_indentation = False
        """True if the code being entered brings its own indentation, as code sent through tmux does."""
        # Do not ask the terminal for its cursor position, because a program that drives the REPL never
        # answers.
        os.environ["PROMPT_TOOLKIT_NO_CPR"] = "1"
        self._prompt: PromptSession[str] = PromptSession(
            PROMPT,
            prompt_continuation=MORE_PROMPT,
            multiline=True,
            input=self._input,
            history=FileHistory(history),
            completer=_NameCompleter(connection),
            complete_while_typing=False,
            reserve_space_for_menu=4,
            lexer=DynamicLexer(self._lexer),
            key_bindings=self._bindings(),
        )
        self._prompt.app.after_render += lambda _: self._report_waiting()

    def _lexer(self) -> Lexer | None:
        if not 0 < len(self._prompt.default_buffer.text) < MAX_DRAWN_CHARS:
            return None
        # Pygments is slow to load, so the first prompt does not wait for it.
        if self._pygments_lexer is None:
            from pygments.lexers import get_lexer_by_name

            self._pygments_lexer = PygmentsLexer(type(get_lexer_by_name(self._connection.language)))
        return self._pygments_lexer

    def _report_waiting(self) -> None:
        """Tell a program that drives the REPL that all of its input has been handled."""
        if self._keyboard.idle and not self._prompt.app.is_done:
            self._screen.mark_waiting(self._keyboard.bytes_read, more=bool(self._prompt.default_buffer.text))

    def _bindings(self) -> KeyBindings:
        bindings = KeyBindings()
        editing = has_focus("DEFAULT_BUFFER")

        @bindings.add("enter", filter=editing)
        def enter(event: KeyPressEvent) -> None:
            self._on_enter(event)

        @bindings.add(" ", filter=editing & Condition(lambda: self._is_in_indentation()))
        def space(event: KeyPressEvent) -> None:
            self._remove_auto_indent()
            event.current_buffer.insert_text(" ")

        @bindings.add("tab", filter=editing & Condition(lambda: self._is_in_indentation()))
        def indent(event: KeyPressEvent) -> None:
            self._remove_auto_indent()
            event.current_buffer.insert_text("    ")

        @bindings.add(Keys.BracketedPaste, filter=editing)
        def paste(event: KeyPressEvent) -> None:
            if event.data[:1] in (" ", "\t"):
                self._remove_auto_indent()
            event.current_buffer.insert_text(event.data)

        return bindings

    def _on_enter(self, event: KeyPressEvent) -> None:
        """Accept the selected completion, or run the code if it is complete, or else start a new line."""
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
            return
        code = buffer.text
        is_from_history = code in buffer.history.get_strings()
        # Recalled code arrives whole, as a paste does.
        paste = code if is_from_history else self._input.paste
        if not (buffer.document.on_last_line and self._connection.is_ready_to_run(code, paste)):
            self._start_new_line(buffer)
        elif len(code) < MAX_DRAWN_CHARS:
            buffer.validate_and_handle()
        else:
            buffer.text = f"[{len(code):,} characters]"
            event.app.exit(result=code)

    def _start_new_line(self, buffer: Buffer) -> None:
        if self._input.paste:
            self._has_own_indentation = True
        opens_block = buffer.document.current_line_before_cursor.rstrip().endswith((":", "{"))
        buffer.newline(copy_margin=not self._has_own_indentation)
        if opens_block and not self._has_own_indentation:
            buffer.insert_text("    ")
        self._after_auto_indent = buffer.document

    def _remove_auto_indent(self) -> None:
        """Remove the automatic indentation of a new line, because the user is typing their own.

        The rest of this piece of code is then not indented automatically either.
        """
        buffer = self._prompt.default_buffer
        if buffer.document == self._after_auto_indent:
            buffer.delete_before_cursor(len(buffer.document.current_line_before_cursor))
            self._after_auto_indent = None
            self._has_own_indentation = True

    def _is_in_indentation(self) -> bool:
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
        self._after_auto_indent = None
        self._has_own_indentation = False
        return await self._prompt.prompt_async(handle_sigint=False)
