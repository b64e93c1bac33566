"""Set up a model's client in Pydantic AI, for the llm agent and the judge."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, cast

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models import Model, infer_model
from pydantic_ai.profiles.anthropic import ANTHROPIC_THINKING_BUDGET_MAP
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings

from bimode.base.errors import BimodeError, UsageError
from bimode.base.validation import suggest

from ..errors import Declined, EpisodeError, OutOfBudget, require_extra
from ..experiment import Experiment
from .account import Account, Bill
from .client import ModelClient, send_through
from .meter import Meter
from .prices import Prices
from .services import destination, find_route
from .upstream import REQUEST_TIMEOUT_S, Upstream

BEDROCK_ANSWER_TOKENS = 16_000
_CACHE_ONLY_IF_ASKED = ("anthropic", "bedrock", "openrouter")


class Provider:
    """A configured model. Creating one sends nothing, and raises UsageError for wrong settings."""

    def __init__(
        self,
        model: str,
        base_url: str | None,
        key_variable: str | None,
        experiment: Experiment,
        settings: Mapping[str, Any],
    ) -> None:
        self.model = model
        self._route = route = find_route(model, base_url, key_variable)
        require_extra(route.service.extra)
        self.prices = Prices(experiment.prices, base_url)
        try:
            built = self._build(httpx2.AsyncClient(timeout=None))
        except UserError as error:
            raise UsageError(f"{model} cannot be used: {error}") from error
        self._refuse_unknown(settings, built)
        if route.problem:
            raise UsageError(route.problem)
        given = dict(settings)
        # The meter times each try. The library's timer would run on through the pauses between them.
        timeout_s = given.pop("request_timeout", None) or min(REQUEST_TIMEOUT_S, experiment.budget.time_s)
        self._settings = cast(ModelSettings, self._defaults(built, given) | given)
        keys = {route.key_variable: route.key, **settings.get("extra_headers", {})}
        self.upstream = Upstream(model, self.prices, timeout_s, keys)
        sent = route.key_variable if route.key else None
        if route.prefix == "bedrock" and not sent:
            sent = "AWS's usual login"
        self.destination = f"{model}: {destination(sent, str(built.base_url))}"
        self.takes_images = built.profile.get("supports_image_input", True)

    def _defaults(self, built: Model, given: Mapping[str, Any]) -> dict[str, object]:
        """Return the model settings that apply unless the user overrides them.

        Only Bedrock gets a cap on output tokens, because it reserves the whole cap from the account's quota
        while a request runs. Elsewhere a reply has the model's own cap.
        """
        defaults: dict[str, object] = {}
        if "max_retries" not in built.unsupported_settings:
            defaults["max_retries"] = 0  # The meter retries, outside the clock.
        if self._route.prefix in _CACHE_ONLY_IF_ASKED:
            defaults["cache"] = True
        if self._route.prefix == "bedrock" and built.profile.get("anthropic_max_output_tokens"):
            asked = given.get("bedrock_additional_model_requests_fields", {}).get("thinking", {})
            thinking = asked.get("budget_tokens") or ANTHROPIC_THINKING_BUDGET_MAP.get(
                given.get("thinking", False)
            )
            defaults["max_tokens"] = BEDROCK_ANSWER_TOKENS + (thinking or 0)
        return defaults

    def _refuse_unknown(self, settings: Mapping[str, Any], built: Model) -> None:
        """Raise UsageError for an unknown model setting, which Pydantic AI would silently ignore."""
        module, name = self._route.service.settings.split(".")
        listed = getattr(import_module(f"pydantic_ai.models.{module}"), name).__optional_keys__
        known = sorted(listed - built.unsupported_settings)
        for setting in settings:
            if setting not in known:
                raise UsageError(f"{self.model} has no setting {setting}. {suggest(setting, known)}")

    def _build(self, http: httpx2.AsyncClient) -> Model:
        prefix, name, url, _, key, _ = self._route
        given: dict[str, Any] = {"api_key": key or "none", "http_client": http}
        if prefix == "bedrock":  # It is asked through boto3, which has its own HTTP client and retries.
            os.environ["AWS_MAX_ATTEMPTS"] = "1"
            given = {"api_key": key or None, "region_name": os.environ.get("AWS_REGION")}
        if prefix == "anthropic":
            url = url.rstrip("/").removesuffix("/v1")
        given["azure_endpoint" if prefix.startswith("azure") else "base_url"] = url or None
        provider = infer_provider_class(prefix)(**given)
        return infer_model(f"{prefix}:{name}", lambda _: provider)

    @contextmanager
    def connect(self, account: Account, tools: Sequence[Mapping[str, Any]] = ()) -> Iterator[ModelClient]:
        meter = Meter(self.upstream, account, buffers_streams=True)
        model = self._build(httpx2.AsyncClient(transport=meter, timeout=None))
        with asyncio.Runner() as runner:
            if self._route.prefix == "bedrock":
                send_through(meter, cast(Any, model).client, runner.get_loop())
            try:
                yield ModelClient(model, self._settings, tools, meter, account, runner)
            finally:
                runner.run(meter.aclose())

    def probe(self) -> float | None:
        """Send one tiny request, and return its cost. Raises BimodeError if the model cannot be used."""
        bill = Bill()
        try:
            with self.connect(bill) as model:
                model.ask([ModelRequest([UserPromptPart("Reply with the word OK.")])])
        except (EpisodeError, OutOfBudget, Declined) as error:
            raise BimodeError(f"{self.model} cannot be used: {error}") from None
        return bill.cost_usd
