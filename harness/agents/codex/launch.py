"""Start Codex for one episode: with the user's login, and with none of their settings or other keys."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bimode.tasks.validation import suggest

from ...errors import UsageError
from ...models.services import destination

if TYPE_CHECKING:
    from openai_codex import CodexConfig

OPENAI_URL = "https://api.openai.com/v1"
_KEY = "BIMODE_CODEX_KEY"
_NO_SETTING = "zzz_no_such_setting"
_PROVIDER = {
    f"model_providers.bimode.{name}": value
    for name, value in {"name": "bimode", "wire_api": "responses", "env_key": _KEY}.items()
}
_NETWORK = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "CODEX_CA_CERTIFICATE")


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
        from codex_cli_bin import bundled_codex_path  # type: ignore[import-untyped]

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

    def config(self, home: Path, cwd: Path, env: Mapping[str, str], tty: bool) -> "CodexConfig":
        from codex_cli_bin import bundled_path_dir
        from openai_codex import CodexConfig

        home.mkdir(mode=0o700)
        (home / "config.toml").write_bytes(Path(__file__).with_name("config.toml").read_bytes())
        private = {name: value for name, value in os.environ.items() if name.upper() in _NETWORK}
        private["CODEX_HOME"] = str(home)
        settings: dict[str, object] = {"features.unified_exec_tty": tty}
        if self._login:
            # A link, since a refresh spends the old token: a copy would leave the user logged out.
            (home / "auth.json").symlink_to(self._login)
        else:
            private[_KEY] = self._key or "none"
            settings |= _PROVIDER | {
                "model_provider": "bimode",
                "model_providers.bimode.base_url": self._base_url,
            }
        settings["shell_environment_policy.exclude"] = list(private)
        env = {**env, **private}
        if tools := bundled_path_dir():
            env["PATH"] += f"{os.pathsep}{tools}"
        # The SDK only adds to our environment, so `env` takes the rest away. No value is on the command line.
        words = ["env", *(word for name in os.environ.keys() - env.keys() for word in ("-u", name))]
        words += [*self._words({**settings, **self._overrides}), "--listen", "stdio://"]
        return CodexConfig(launch_args_override=tuple(words), cwd=str(cwd), env=env)
