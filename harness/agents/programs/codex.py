"""The Codex agent. It runs `codex exec` with the user's key or login, but none of their Codex settings."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import Field

from bimode.base.errors import UsageError
from bimode.base.hosts import Address
from bimode.base.validation import suggest
from bimode.modes.tools.tool import MAX_WAIT_S

from ...episode.active import ActiveEpisode
from ...episode.sandboxing import Needs
from ...errors import require_extra
from ...experiment import Experiment
from ...experiment.agents import Player
from ...providers.services import provider_of, split_model
from ...sandbox.programs import SharedPath
from .codex_login import keys_in, synchronised_login
from .model_access import ModelAccess, ProgramOptions
from .program import Program, Start

CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
REFRESH_URL = "https://auth.openai.com"
_KEY = "BIMODE_CODEX_KEY"
_NO_SETTING = "zzz_no_such_setting"
_CERTIFICATES = ("SSL_CERT_FILE", "CODEX_CA_CERTIFICATE")
# Codex runs in our sandbox. Its own sandbox would block the daemon's socket.
_EXEC = ["exec", "--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check", "--ephemeral"]


class CodexOptions(ProgramOptions):
    config: dict[str, bool | int | float | str | list[str]] = Field(default_factory=dict)
    """Codex's own settings by dotted name, such as `model_reasoning_effort`."""


class Codex(Program):
    def __init__(self, player: Player, experiment: Experiment) -> None:
        super().__init__(player, experiment)
        require_extra("codex")
        options = player.options_as(CodexOptions)
        self._config, self._provider = options.config, str(options.config.get("model_provider", "bimode"))
        if provider_of(split_model(player.configured_as or player.model or "")[0]) not in (None, "openai"):
            raise UsageError("Codex speaks only OpenAI's Responses API. Use --agent llm for this model.")
        if player.source == "live":  # The check runs unsandboxed, so not with a replay's settings.
            _refuse_unknown_settings(self._provider_settings("http://127.0.0.1") | self._config)
        self._login = None if player.external else _users_login(player, options)
        base_url = player.base_url or self._configured_url(player)
        self.access = ModelAccess(
            player.model_copy(update={"base_url": base_url}), experiment, options, "openai"
        )
        self.destination = self.access.destination("Codex")
        if self._login:
            self._use_login(self._login, base_url)
        elif self.access.route and self.access.route.problem and not options.api_key_env:
            raise UsageError(
                "Codex has no login. Set OPENAI_API_KEY, or make one with: "
                "codex login -c cli_auth_credentials_store=file"
            )
        self.access.require_key()
        self.access.prices.require(self.access.model, experiment.budget)
        self._certificates = {name: os.environ[name] for name in _CERTIFICATES if os.environ.get(name)}
        files = [_binary(), *map(Path, self._certificates.values())]
        hosts = [Address.of_url(REFRESH_URL)] if self._login else []
        self.needs = Needs([*map(SharedPath, files), *self.access.passed_files()], hosts)

    def _configured_url(self, player: Player) -> str | None:
        """Return the base URL of the provider that Codex's settings select. The proxy forwards to it."""
        url = self._config.get(f"model_providers.{self._provider}.base_url")
        if "model_provider" in self._config and not (url or player.external):
            raise UsageError(f"Give the address of Codex's provider {self._provider} with --base-url.")
        return str(url) if url else None

    def _use_login(self, login: Path, base_url: str | None) -> None:
        """Let Codex send its saved login through the proxy, since only Codex can renew the login."""
        access = self.access
        assert access.route
        url = base_url or (CHATGPT_URL if "codex-access_token" in keys_in(login) else access.route.base_url)
        access.use_its_own_login(url)
        access.upstream.keys = keys_in(login)
        self.destination = (
            f"Codex asks its model through the model proxy: {login} goes to {Address.of_url(url).host}"
        )

    def _provider_settings(self, url: str) -> dict[str, object]:
        table = f"model_providers.{self._provider}"
        return {"model_provider": self._provider, f"{table}.name": self._provider, f"{table}.base_url": url}

    def watch(self, episode: ActiveEpisode) -> Callable[[bool], None]:
        def learn_tokens(has_ended: bool) -> None:
            """Add the login's current tokens to the redactor. They change when Codex refreshes the login."""
            if self._login:
                episode.redactor.add_keys(keys_in(self._login).items())

        learn_tokens(False)
        return learn_tokens

    @contextmanager
    def launch(self, start: Start) -> Iterator[list[str]]:
        from codex_cli_bin import bundled_path_dir  # type: ignore[import-untyped]

        home = start.sandbox.home / ".codex"
        home.mkdir(mode=0o700)
        (home / "config.toml").write_bytes(Path(__file__).with_suffix(".toml").read_bytes())
        private = {"CODEX_HOME": str(home), _KEY: start.fields["key"], **self._certificates}
        start.env |= private
        if tools := bundled_path_dir():
            start.env["PATH"] += f"{os.pathsep}{tools}"
        settings: dict[str, object] = {
            "features.unified_exec_tty": start.reached_by == "tty",
            "shell_environment_policy.exclude": list(private),
        }
        if start.reached_by == "tools":
            server: dict[str, object] = {"command": start.fields["mcp_server"], "required": True}
            server |= {"startup_timeout_sec": 60, "tool_timeout_sec": MAX_WAIT_S}
            server["omit_tools_from"] = ["deferred"]  # Or the model must first spend a turn on finding them.
            settings |= {f"mcp_servers.bimode.{name}": value for name, value in server.items()}
        settings |= self._config | self._provider_settings(start.fields["base_url"])
        if self._login:
            settings[f"model_providers.{self._provider}.requires_openai_auth"] = True
        else:
            settings[f"model_providers.{self._provider}.env_key"] = _KEY
        model = ["--model", self.access.name] if self.access.name else []
        with ExitStack() as stack:
            if self._login:
                stack.enter_context(synchronised_login(self._login, home / "auth.json", start.sandbox))
            yield [*_words(settings), *_EXEC, *model, "-"]


def _users_login(player: Player, options: CodexOptions) -> Path | None:
    """Return the user's saved Codex login, unless the requests go to a server that should not get it."""
    login = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").resolve() / "auth.json"
    provider = options.config.get("model_provider")
    is_wanted = not provider or options.config.get(f"model_providers.{provider}.requires_openai_auth")
    is_other_chosen = player.base_url or os.environ.get("OPENAI_BASE_URL") or options.api_key_env
    return login if is_wanted and not is_other_chosen and login.is_file() else None


def _binary() -> Path:
    from codex_cli_bin import bundled_codex_path

    return Path(bundled_codex_path())


def _words(settings: Mapping[str, object]) -> list[str]:
    words = [str(_binary())]
    for name, value in settings.items():
        words += ["--config", f"{name}={json.dumps(value, ensure_ascii=False)}"]
    return words


def _refuse_unknown_settings(settings: Mapping[str, object]) -> None:
    """Raise UsageError for a setting that Codex does not know or does not accept.

    An ordinary run of Codex ignores an unknown setting, so this starts it once with `--strict-config`.
    """
    from openai_codex.generated.v2_all import Config

    # We append a setting that cannot exist, so that Codex always exits before it starts its server.
    for last in (_NO_SETTING, f"features.{_NO_SETTING}"):  # Codex checks its features separately.
        words = [*_words({**settings, last: True}), "app-server", "--strict-config"]
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            tried = subprocess.run(words, env={"CODEX_HOME": home}, input="", capture_output=True, text=True)
        if _NO_SETTING not in (cause := tried.stderr.rpartition("Error: ")[2].strip()):
            if unknown := re.search("unknown configuration field `(.*?)`", cause):
                cause = f"there is no setting {unknown[1]}. {suggest(unknown[1], Config.model_fields)}"
            raise UsageError(f"The codex agent's option config: {cause}")
