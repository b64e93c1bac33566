"""A model behind its provider's own client library, with settings that the provider knows."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, cast

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models import Model, create_async_httpx2_client, infer_model
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings

from bimode.tasks.validation import suggest

from ..errors import BimodeError, Declined, EpisodeError, OutOfBudget, UsageError, require_extra
from ..experiment import Experiment
from ..storage.redaction import Placeholders
from .connection import Connection, Wire
from .prices import Prices
from .services import SERVICES, destination, find_route

REQUEST_TIMEOUT_S = 600
# These cache only when asked to, and Anthropic needs a cap on each reply.
_DEFAULTS: dict[str, dict[str, object]] = {
    "anthropic": {"cache": True, "max_tokens": 16_000},
    "bedrock": {"cache": True},
    "openrouter": {"cache": True},
}


class Provider:
    """Raises UsageError if the settings cannot work. It makes no request until it is asked to."""

    def __init__(
        self,
        model: str,
        base_url: str | None,
        key_variable: str | None,
        experiment: Experiment,
        settings: Mapping[str, Any],
    ) -> None:
        self.model, self.route = model, find_route(model, base_url, key_variable)
        require_extra(SERVICES[self.route.prefix].extra)
        self.prices = Prices(experiment.prices, base_url)
        try:
            built = self._build(create_async_httpx2_client(), Wire())
        except UserError as error:
            raise UsageError(f"{model} cannot be used: {error}") from error
        self._refuse_unknown(settings, built)
        if self.route.problem:
            raise UsageError(self.route.problem)
        ours = {"request_timeout": min(REQUEST_TIMEOUT_S, experiment.budget.time_s)}
        if "max_retries" not in built.unsupported_settings:
            ours["max_retries"] = 0  # The client's own waits would count as the model's time.
        self.settings = cast(ModelSettings, _DEFAULTS.get(self.route.prefix, {}) | ours | dict(settings))
        self.keys = {self.route.key_variable: self.route.key, **settings.get("extra_headers", {})}
        """What must stay out of the record."""
        sent = self.route.key_variable if self.route.key else None
        if self.route.prefix == "bedrock" and not sent:
            sent = "AWS's usual login"
        self.destination = f"{model}: {destination(sent, str(built.base_url))}"
        self.takes_images = built.profile.get("supports_image_input", True)
        self.reached = False
        """Whether it has ever answered. Until it has, a rejection means wrong settings."""

    def _refuse_unknown(self, settings: Mapping[str, Any], built: Model) -> None:
        """Pydantic AI passes over a setting that it does not know."""
        module, name = SERVICES[self.route.prefix].settings.split(".")
        listed = getattr(import_module(f"pydantic_ai.models.{module}"), name).__optional_keys__
        known = sorted(listed - built.unsupported_settings)
        for setting in settings:
            if setting not in known:
                raise UsageError(f"{self.model} has no setting {setting}. {suggest(setting, known)}")

    def _build(self, http: httpx2.AsyncClient, wire: Wire) -> Model:
        prefix, name, url, _, key, _ = self.route
        given: dict[str, Any] = {"api_key": key or "none", "http_client": http}
        if prefix == "bedrock":  # It is asked through boto3, which has its own HTTP client and retries.
            os.environ["AWS_MAX_ATTEMPTS"] = "1"
            given = {"api_key": key or None, "region_name": os.environ.get("AWS_REGION")}
        if url and prefix == "anthropic":
            url = url.rstrip("/").removesuffix("/v1")
        given["azure_endpoint" if prefix.startswith("azure") else "base_url"] = url
        provider = infer_provider_class(prefix)(**given)
        if prefix == "bedrock":
            wire.watch_boto(provider.client)
        else:
            wire.watch_httpx(http)
        return infer_model(f"{prefix}:{name}", lambda _: provider)

    @contextmanager
    def connect(self, tools: Sequence[Mapping[str, Any]] = ()) -> Iterator[Connection]:
        http, wire = create_async_httpx2_client(), Wire()
        with asyncio.Runner() as runner:
            try:
                yield Connection(self, self._build(http, wire), tools, runner, wire)
            finally:
                runner.run(http.aclose())

    def try_out(self) -> float | None:
        """Ask for one word, and return what that cost. Raises BimodeError if the model cannot be used."""
        try:
            with self.connect() as model:
                usage = model.ask([ModelRequest([UserPromptPart("Reply with the word OK.")])]).usage
        except (EpisodeError, OutOfBudget, Declined) as error:
            raise BimodeError(f"{self.model} cannot be used: {error}") from None
        return usage.cost_usd if usage else None

    def redact(self, text: str) -> str:
        return Placeholders(keys=self.keys).redact(text)
