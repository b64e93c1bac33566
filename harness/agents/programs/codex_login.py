"""Give Codex a copy of the user's login, and keep the copy and the original in sync.

Refreshing a login invalidates the old token. Without syncing, that would log out the user and the other jobs.
"""

import json
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...sandbox.outside import Sandbox

POLL_S = 0.05
MAX_BYTES = 2**20


@contextmanager
def synchronised_login(users: Path, copy: Path, sandbox: Sandbox) -> Iterator[None]:
    shared, ending = b"", threading.Event()

    def synchronise() -> None:
        nonlocal shared
        with suppress(OSError):  # The agent may have removed the copy.
            if (saved := users.read_bytes()) != shared:
                with open(copy, "wb", opener=sandbox.opener) as file:
                    file.write(saved)
                shared = saved
            with open(copy, "rb", opener=sandbox.opener) as file:
                refreshed = file.read(MAX_BYTES)
            if refreshed != shared and _is_refresh(shared, refreshed):
                _replace(users, refreshed)
                shared = refreshed

    def keep_synchronising() -> None:
        while not ending.wait(POLL_S):
            synchronise()

    synchronise()
    thread = threading.Thread(target=keep_synchronising, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()
        synchronise()


def keys_in(login: Path) -> dict[str, str]:
    """Return the tokens in a login file, by name, so that they can be redacted."""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        saved = json.loads(login.read_bytes())
        found = {"api_key": saved.get("OPENAI_API_KEY"), **(saved.get("tokens") or {})}
        return {f"codex-{name}": value for name, value in found.items() if isinstance(value, str)}
    return {}


def _is_refresh(before: bytes, after: bytes) -> bool:
    """Return whether the change only renews the same account's tokens.

    The agent could write anything to the copy.
    """
    try:
        old, new = json.loads(before), json.loads(after)
        has_tokens = all(new["tokens"][name] for name in ("access_token", "refresh_token"))
        same_account = old["tokens"].get("account_id") == new["tokens"].get("account_id")
        return has_tokens and same_account and old.get("OPENAI_API_KEY") == new.get("OPENAI_API_KEY")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return False


def _replace(login: Path, data: bytes) -> None:
    """Replace the login atomically, since other jobs read it. Only the user can read the new file."""
    descriptor, draft = tempfile.mkstemp(dir=login.resolve().parent)
    with open(descriptor, "wb") as file:
        file.write(data)
    os.replace(draft, login.resolve())
