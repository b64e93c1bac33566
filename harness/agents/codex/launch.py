"""Start Codex for one episode: with the user's login, and with none of their settings or other keys."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bimode.tasks.validation import suggest

from ...episode.access import Needs
from ...errors import UsageError
from ...hosts import Address
from ...providers.services import destination
from ...sandbox.outside import PROXY_VARIABLES, Sandbox
from ...sandbox.programs import Share
from ...sandbox.tools import Program
from .login import login_kept_in_step

if TYPE_CHECKING:
    from openai_codex import CodexConfig

OPENAI_URL = "https://api.openai.com/v1"
START_S = 60
LAST_WRITES_S = 0.5
"""Codex ends by itself once its input is closed, and first finishes its rollout."""
_KEY = "BIMODE_CODEX_KEY"
_NO_SETTING = "zzz_no_such_setting"
_PROVIDER = {
    f"model_providers.bimode.{name}": value
    for name, value in {"name": "bimode", "wire_api": "responses", "env_key": _KEY}.items()
}
_CERTIFICATES = ("SSL_CERT_FILE", "CODEX_CA_CERTIFICATE")
_LOGIN_URLS = ("https://chatgpt.com", "https://auth.openai.com")


class Launch:
    """`overrides` are Codex's own settings, by dotted name."""

    def __init__(
        self, base_url: str | None, key_variable: str | None, overrides: Mapping[str, object]
    ) -> None:
        self._overrides = overrides
        self._refuse_unknown_settings()
        base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        self.key_variable = key_variable or "OPENAI_API_KEY"
        self._key = os.environ.get(self.key_variable, "").strip()
        login = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").resolve() / "auth.json"
        self._login = login if not (base_url or key_variable) and login.is_file() else None
        self._base_url = base_url or OPENAI_URL
        if not (self._login or self._key) and (key_variable or not base_url):
            raise UsageError(
                f"Codex has no login. Set {self.key_variable}, or make {login} with: "
                "codex login -c cli_auth_credentials_store=file"
            )
        sent = str(login) if self._login else self.key_variable if self._key else None
        self.destination = "Codex: " + destination(sent, self._base_url)
        if self._login or "model_provider" in overrides:
            self.destination = (
                f"Codex: {sent or 'no key'} goes to {overrides.get('model_provider', 'OpenAI')}"
            )

    def needs(self) -> Needs:
        from codex_cli_bin import bundled_codex_path  # type: ignore[import-untyped]

        urls = [str(url) for name, url in self._overrides.items() if name.endswith("base_url")]
        urls += [self._base_url, *(_LOGIN_URLS if self._login else ())]
        try:
            hosts = set(map(Address.of_url, urls))
        except ValueError as error:
            raise UsageError(
                f"Codex's base URL must start with http:// or https:// and a host: {error}"
            ) from None
        certificates = [Share(Path(os.environ[name])) for name in _CERTIFICATES if os.environ.get(name)]
        return Needs([Share(bundled_codex_path()), *certificates], hosts)

    def _refuse_unknown_settings(self) -> None:
        """Codex passes over a setting that it does not know, unless it is asked to be strict."""
        from openai_codex.generated.v2_all import Config

        # With one more that it cannot know, it always stops before it has started anything.
        for last in (_NO_SETTING, f"features.{_NO_SETTING}"):  # It checks the features apart.
            words = [*self._words({**_PROVIDER, **self._overrides, last: True}), "--strict-config"]
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
                tried = subprocess.run(
                    words, env={"CODEX_HOME": home}, input="", capture_output=True, text=True
                )
            if _NO_SETTING not in (cause := tried.stderr.rpartition("Error: ")[2].strip()):
                if unknown := re.search("unknown configuration field `(.*?)`", cause):
                    cause = f"there is no setting {unknown[1]}. {suggest(unknown[1], Config.model_fields)}"
                raise UsageError(f"The codex agent's option config: {cause}")

    def _words(self, settings: Mapping[str, object]) -> list[str]:
        from codex_cli_bin import bundled_codex_path

        words = [str(bundled_codex_path())]
        for name, value in settings.items():
            words += ["--config", f"{name}={json.dumps(value, ensure_ascii=False)}"]
        return [*words, "app-server"]

    def keys(self) -> dict[str, str]:
        """What must stay out of the record. A login's tokens change when Codex refreshes them."""
        keys = {self.key_variable: self._key}
        if self._login:
            with suppress(OSError, ValueError, AttributeError):
                saved = json.loads(self._login.read_bytes())
                found = {"api_key": saved.get("OPENAI_API_KEY"), **(saved.get("tokens") or {})}
                keys |= {f"codex-{name}": value for name, value in found.items() if isinstance(value, str)}
        return keys

    @contextmanager
    def config(self, sandbox: Sandbox, env: Mapping[str, str], tty: bool) -> Iterator["CodexConfig"]:
        """With this, the SDK starts Codex in the sandbox. Codex has ended when the block does."""
        from codex_cli_bin import bundled_path_dir
        from openai_codex import CodexConfig

        (home := codex_home(sandbox)).mkdir(mode=0o700)
        (home / "config.toml").write_bytes(Path(__file__).with_name("config.toml").read_bytes())
        passed = (
            _CERTIFICATES if sandbox.proxy_variables else (*_CERTIFICATES, *map(str.upper, PROXY_VARIABLES))
        )
        private = {name: value for name, value in os.environ.items() if name.upper() in passed}
        private["CODEX_HOME"] = str(home)
        settings: dict[str, object] = {"features.unified_exec_tty": tty}
        if not self._login:
            private[_KEY] = self._key or "none"
            settings |= _PROVIDER | {
                "model_provider": "bimode",
                "model_providers.bimode.base_url": self._base_url,
            }
        settings["shell_environment_policy.exclude"] = list(private)
        env = {**env, **private}
        if tools := bundled_path_dir():
            env["PATH"] += f"{os.pathsep}{tools}"
        words = [*self._words({**settings, **self._overrides}), "--listen", "stdio://"]
        address, stand_in = str(sandbox.folder / "codex"), str(Path(__file__).with_name("stand_in.py"))
        with (
            login_kept_in_step(self._login, home / "auth.json", sandbox) if self._login else nullcontext(),
            socket.create_server(address, family=socket.AF_UNIX) as listener,
            ThreadPoolExecutor(1) as pool,
        ):
            listener.settimeout(START_S)
            running = pool.submit(_run_for_stand_in, listener, partial(sandbox.start_program, words, env))
            yield CodexConfig(launch_args_override=(sys.executable, "-I", "-S", stand_in, address))
        running.result()


def codex_home(sandbox: Sandbox) -> Path:
    return sandbox.home / ".codex"


def _run_for_stand_in(listener: socket.socket, start: Callable[[Sequence[int]], Program]) -> None:
    """Run Codex on the pipes that the SDK gave its stand-in, until the SDK ends that."""
    with listener.accept()[0] as connection:
        streams = socket.recv_fds(connection, 1, 3)[1]
        try:
            program = start(streams)
        finally:
            for stream in streams:
                os.close(stream)
        connection.recv(1)
        program.wait(LAST_WRITES_S)
        program.end()
