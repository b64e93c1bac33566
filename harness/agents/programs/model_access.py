"""Decide where a program's model proxy forwards to, and which variables point the program at it."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from bimode.base.errors import UsageError
from bimode.base.hosts import Address

from ...episode.active import ActiveEpisode
from ...errors import warn_once
from ...experiment import Experiment
from ...experiment.agents import Player
from ...experiment.settings import Settings
from ...providers.account import Account
from ...providers.prices import Prices
from ...providers.proxy import DUMMY_KEY, ModelProxy, without_version
from ...providers.services import (
    SERVICES,
    Route,
    find_route,
    likely_service,
    provider_of,
    services_named_by,
    split_model,
)
from ...providers.upstream import REQUEST_TIMEOUT_S, Upstream
from ...sandbox.programs import SharedPath

NO_SERVER = "http://external-model.invalid/v1"
_NAMES_A_SERVER = re.compile(r"(BASE_URL|API_BASE|API_URL|ENDPOINT(_URL)?)$", re.I)
_USUAL_SERVICES = ("openai", "anthropic", "google")


class ProgramOptions(Settings):
    api_key_env: str | None = None
    pass_env: tuple[str, ...] = ()
    """The names of the user's environment variables to pass to the program. BIMODE_PASS_ENV can add more."""


class ModelAccess:
    """The route, keys, prices and environment variables with which one program reaches its model.

    If `route` is None, the program gets no model proxy. `default_prefix` is the provider to assume for a
    model whose name has no prefix.
    """

    def __init__(
        self,
        player: Player,
        experiment: Experiment,
        options: ProgramOptions,
        default_prefix: str | None = None,
    ) -> None:
        self._is_external, self._base_url = player.external, player.base_url
        self.model = (player.configured_as or player.model) if player.external else player.model
        prefix, self.name = split_model(self.model or "")
        # A replay's settings may come from someone else's run folder, so they cannot ask for any variable.
        self.passed = {} if player.source == "replayed" else _passed_variables(options.pass_env)
        self.route = self._find_route(player.base_url, options.api_key_env, default_prefix)
        self.prices = Prices(experiment.prices, player.base_url)
        if self.route and not prefix and (default_prefix or not player.base_url):
            self.model = f"{provider_of(self.route.prefix)}:{self.name}"
        timeout_s = min(REQUEST_TIMEOUT_S, experiment.budget.time_s)
        self.upstream = Upstream(self.model, self.prices, timeout_s, self.keys())
        if self.route and self.passed.keys() & set(self.route.service.login_variables):
            self.use_its_own_login(self.route.base_url)

    def _find_route(
        self, base_url: str | None, key_variable: str | None, default_prefix: str | None
    ) -> Route | None:
        prefix = split_model(self.model or "")[0]
        if self._is_external:
            prefix = prefix or default_prefix or likely_service(self.name, ()) or "openai-chat"
            return Route(prefix, self.name, NO_SERVER, "", "")
        if not (prefix or default_prefix or base_url):
            default_prefix = likely_service(self.name, self.passed)
            if default_prefix is None:
                return None
        if not (self.name or default_prefix):
            default_prefix = "openai-chat" if prefix is None else prefix
        route = find_route(self.model or "", base_url, key_variable, default_prefix)
        if route.service.api == "converse" or not route.base_url:  # A signed request cannot be passed on.
            return None
        try:
            Address.of_url(route.base_url)
        except ValueError:
            raise UsageError(
                f"{route.service.url_variable} must start with http:// or https:// and a host."
            ) from None
        return route

    def use_its_own_login(self, base_url: str) -> None:
        """Let the program authenticate by itself.

        It gets no dummy key, and the proxy forwards whatever it sends.
        """
        assert self.route
        self.route = self.route._replace(base_url=base_url, key="", problem="")
        self.upstream.uses_own_login = True

    def require_key(self) -> Route:
        """Return the route, or raise UsageError if the proxy has no server or no key for this model."""
        if self.route is None:
            raise UsageError(
                f"The model proxy cannot lead to {self.model or 'an unnamed model'}. Write --model as "
                "openai:NAME, anthropic:NAME or google:NAME, or give the --base-url of a compatible server."
            )
        if self.route.problem:
            raise UsageError(self.route.problem)
        return self.route

    def keys(self) -> dict[str, str]:
        """Return the values to redact from the record, by variable name."""
        return {self.route.key_variable: self.route.key, **self.passed} if self.route else self.passed

    @property
    def has_own_key(self) -> bool:
        """True if the program has a real key or a login, with which it could bypass the proxy."""
        variables = {name for service in SERVICES.values() for name in service.key_variables}
        variables.add(self.route.key_variable if self.route else "")
        return self.upstream.uses_own_login or bool(self.passed.keys() & variables)

    def has_known_cost(self) -> bool:
        return self.prices.known(self.model)

    def destination(self, program: str) -> str:
        """Describe which variables the program gets and where its requests go."""
        parts = [f"is given {', '.join(self.passed)}"] if self.passed else []
        if self.route and self.upstream.uses_own_login:
            parts.append(
                f"asks {Address.of_url(self.route.base_url).host} through the model proxy, with its own login"
            )
        elif self.route and not self._is_external:
            parts.append(f"asks its model through the model proxy: {self.route.destination}")
        return f"{Path(program).name} {', and '.join(parts)}" if parts else ""

    def passed_files(self) -> list[SharedPath]:
        return [
            SharedPath(Path(value))
            for value in self.passed.values()
            if os.path.isabs(value) and os.path.isfile(value)
        ]

    def direct_hosts(self) -> Iterator[Address]:
        """Yield the servers that the program may reach directly, having been given their address or key."""
        if self._is_external:
            return
        urls = [value for name, value in self.passed.items() if _NAMES_A_SERVER.search(name)]
        if self.route and (self._base_url or self.has_own_key):  # It may be unable to use the proxy.
            urls.append(self.route.base_url)
        for prefix in services_named_by(self.passed):
            is_routed = self.route and provider_of(self.route.prefix) == prefix
            if not (is_routed or SERVICES[prefix].url_variable in self.passed):
                urls.append(SERVICES[prefix].url)
        for url in urls:
            with suppress(ValueError):
                yield Address.of_url(url)

    def variables(self, proxy_url: str) -> dict[str, str]:
        """Return the environment variables that point the usual client libraries at the proxy.

        A provider whose key or address was passed to the program is left alone, unless it serves the run's
        model.
        """
        assert self.route
        routed, variables = provider_of(self.route.prefix) or "", {"BIMODE_BASE_URL": proxy_url}
        has_dummy = not self.upstream.uses_own_login
        left_alone = set() if self._is_external else set(services_named_by(self.passed)) - {routed}
        for prefix in {routed, *_USUAL_SERVICES} - left_alone:
            service = SERVICES[prefix]
            adds_version = service.api in ("messages", "gemini")
            variables[service.url_variable] = without_version(proxy_url) if adds_version else proxy_url
            if has_dummy and not self.passed.keys() & set(service.key_variables):
                variables |= dict.fromkeys(service.key_variables, DUMMY_KEY)
        if has_dummy and self.route.key_variable not in self.passed:
            variables[self.route.key_variable] = DUMMY_KEY
        variables["OPENAI_API_BASE"] = variables.get("OPENAI_BASE_URL", "")  # LiteLLM's and LangChain's.
        return {name: value for name, value in variables.items() if name and value}

    def proxy(
        self, account: Account, upstream: Upstream | None = None
    ) -> AbstractContextManager[ModelProxy | None]:
        if self.route is None:
            return nullcontext()
        return ModelProxy(self.route, upstream or self.upstream, account, self.passed.values())

    def report_model(self, episode: ActiveEpisode) -> None:
        """Record the model that the program asked for most often, unless it asked for the experiment's.

        If the experiment names a model that was never asked for, this also warns.
        """
        asked = Counter(name for each in episode.requests if (name := each.asked_for or each.model))
        # `--model sonnet[1m]` is asked for by its whole name.
        named = re.sub(r"\[\w+\]$", "", self.name).rpartition("/")[2].lower()
        if self._is_external or not asked or (named and any(named in name.lower() for name in asked)):
            return
        most = asked.most_common(1)[0][0]
        episode.report(model=most)
        if named:
            warn_once(
                f"The run names the model {self.name}, and the agent asks for {most}. Its records name that."
            )


def _passed_variables(listed: Sequence[str]) -> dict[str, str]:
    names = [*listed, *os.environ.get("BIMODE_PASS_ENV", "").replace(",", " ").split()]
    for name in names:
        if name not in os.environ:
            raise UsageError(f"{name} is to be passed to the agent's command, but it is not set.")
        if not os.environ[name].strip():  # As a secret is in a CI job that may not read it.
            raise UsageError(f"{name} is to be passed to the agent's command, but it is empty. Set it.")
    return {name: os.environ[name] for name in names}
