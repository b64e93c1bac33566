"""Start Codex for one episode: with the user's login, and with none of their settings or other keys."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...episode.running import RunningEpisode
from ...errors import UsageError

if TYPE_CHECKING:
    from openai_codex import CodexConfig

OPENAI_URL = "https://api.openai.com/v1"
_KEY = "BIMODE_CODEX_KEY"
_NETWORK = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "CODEX_CA_CERTIFICATE")


class Launch:
    """`overrides` are Codex's own settings, by dotted name."""

    def __init__(
        self, base_url: str | None, key_variable: str | None, overrides: Mapping[str, object]
    ) -> None:
        self._overrides = overrides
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

    def keys(self) -> dict[str, str]:
        """What must stay out of the record. A login's tokens change when Codex refreshes them."""
        keys = {self.key_variable: self._key}
        if self._login:
            with suppress(OSError, ValueError, AttributeError):
                saved = json.loads(self._login.read_bytes())
                found = {"api_key": saved.get("OPENAI_API_KEY"), **(saved.get("tokens") or {})}
                keys |= {f"codex-{name}": value for name, value in found.items() if isinstance(value, str)}
        return keys

    def config(self, episode: RunningEpisode, home: Path) -> "CodexConfig":
        from codex_cli_bin import bundled_codex_path, bundled_path_dir  # type: ignore[import-untyped]
        from openai_codex import CodexConfig

        home.mkdir(mode=0o700)
        (home / "config.toml").write_bytes(Path(__file__).with_name("config.toml").read_bytes())
        private = {name: value for name, value in os.environ.items() if name.upper() in _NETWORK}
        private["CODEX_HOME"] = str(home)
        settings: dict[str, object] = {"features.unified_exec_tty": episode.mode.front_end == "repl"}
        if self._login:
            # A link, since a refresh spends the old token: a copy would leave the user logged out.
            (home / "auth.json").symlink_to(self._login)
        else:
            private[_KEY] = self._key or "none"
            provider = {
                "name": "bimode",
                "base_url": self._base_url,
                "wire_api": "responses",
                "env_key": _KEY,
            }
            settings["model_provider"] = "bimode"
            settings |= {f"model_providers.bimode.{name}": value for name, value in provider.items()}
        settings["shell_environment_policy.exclude"] = list(private)
        env = episode.env | private
        if tools := bundled_path_dir():
            env["PATH"] += f"{os.pathsep}{tools}"
        # The SDK only adds to our environment, so `env` takes the rest away. No value is on the command line.
        words = ["env", *(word for name in os.environ.keys() - env.keys() for word in ("-u", name))]
        words.append(str(bundled_codex_path()))
        for name, value in {**settings, **self._overrides}.items():
            words += ["--config", f"{name}={json.dumps(value, ensure_ascii=False)}"]
        words += ["app-server", "--listen", "stdio://"]
        return CodexConfig(launch_args_override=tuple(words), cwd=str(episode.scratch), env=env)
