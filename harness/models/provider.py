"""Ask a model through its provider's own client library, and say whose fault a failure is."""

import asyncio
import itertools
import os
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import httpx2
from pydantic_ai import exceptions as failures
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, create_async_httpx2_client
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from ..errors import BimodeError, EpisodeError, OutOfBudget, UsageError
from ..experiment.settings import Price
from ..record import Usage
from ..storage.hiding import Placeholders
from .prices import Prices, split_model

BACKOFF_S: Sequence[float] = (1, 2, 4, 8, 16, 32, 60)
LONGEST_BACKOFF_S = 300
TRIES_TO_CONNECT = 3
_FOR_THE_USER = (
    failures.ModelAuthenticationError,
    failures.ModelNotFoundError,
    failures.ModelQuotaExceededError,
)


class Provider:
    """A model and the way to it. Raises UsageError if the settings cannot work."""

    def __init__(
        self,
        model: str,
        base_url: str | None,
        prices: Mapping[str, Price],
        key_variable: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        prefix, self._name = split_model(model)
        if not self._name or not (prefix or base_url):
            raise UsageError(
                f"Cannot tell who serves the model {model!r}. Write openai:NAME or anthropic:NAME, "
                "or give the base URL of an OpenAI-compatible server."
            )
        if prefix in (None, "openai"):  # Nearly every other server speaks Chat Completions alone.
            prefix = "openai-chat" if base_url else "openai-responses"
        self._api, self._base_url = prefix, base_url
        self.model, self.prices = model, Prices(prices, base_url)
        self.key_variable = key_variable or (
            "ANTHROPIC_API_KEY" if prefix == "anthropic" else "OPENAI_API_KEY"
        )
        self.key = os.environ.get(self.key_variable, "").strip()
        if not self.key and (key_variable or not base_url):
            raise UsageError(f"{model} needs a key. Set {self.key_variable}.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise UsageError(f"{self.key_variable} holds a character that no key has. Copy the key again.")
        # Anthropic caches only when asked to, and needs a cap on each reply.
        defaults = {"anthropic_cache": True, "max_tokens": 16_000} if prefix == "anthropic" else {}
        self.settings = cast(ModelSettings, defaults | dict(settings or {}))
        self.reached = False
        """Whether it has ever answered. Until it has, a refusal means wrong settings."""

    @contextmanager
    def connect(self, tools: Sequence[Mapping[str, Any]] = ()) -> Iterator["Connection"]:
        # The clients' own retries are off, since their waits would count as the model's time.
        key, http = self.key or "none", create_async_httpx2_client()
        model: Model
        if self._api == "anthropic":
            from anthropic import AsyncAnthropic
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            root = self._base_url and self._base_url.rstrip("/").removesuffix("/v1")
            anthropic = AsyncAnthropic(api_key=key, base_url=root, max_retries=0, http_client=http)
            model = AnthropicModel(self._name, provider=AnthropicProvider(anthropic_client=anthropic))
            close, _ = anthropic.close, anthropic.beta.messages  # Loaded on first use, which takes seconds.
        else:
            from openai import AsyncOpenAI
            from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
            from pydantic_ai.providers.openai import OpenAIProvider

            openai = AsyncOpenAI(api_key=key, base_url=self._base_url, max_retries=0, http_client=http)
            kind = OpenAIChatModel if self._api == "openai-chat" else OpenAIResponsesModel
            model = kind(self._name, provider=OpenAIProvider(openai_client=openai))
            close, _ = openai.close, (openai.chat.completions, openai.responses)
        with asyncio.Runner() as runner:
            try:
                yield Connection(self, model, tools, runner, http)
            finally:
                runner.run(close())

    def usage(self, response: ModelResponse) -> Usage | None:
        """None if the server reported none."""
        used = response.usage
        if not used.input_tokens:
            return None
        usage = Usage(
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            cached_tokens=used.cache_read_tokens,
            cache_write_tokens=used.cache_write_tokens,
            model=response.model_name,
        )
        return self.prices.priced(usage, self.model)


class Connection:
    def __init__(
        self,
        provider: Provider,
        model: Model,
        tools: Sequence[Mapping[str, Any]],
        runner: asyncio.Runner,
        http: httpx2.AsyncClient,
    ) -> None:
        self._provider, self._model, self._runner = provider, model, runner
        self._tools = [
            ToolDefinition(
                name=t["name"],
                description=t["description"],
                parameters_json_schema=t["parameters"],
                strict=False,
            )
            for t in tools
        ]
        self._sent = self._received = 0.0
        http.event_hooks["request"].append(self._on_request)
        http.event_hooks["response"].append(self._on_response)

    async def _on_request(self, request: httpx2.Request) -> None:
        self._sent = time.time()

    async def _on_response(self, response: httpx2.Response) -> None:
        await response.aread()
        self._received = time.time()

    def ask(
        self,
        messages: Sequence[ModelMessage],
        within_s: float | None = None,
        leave_out: Callable[[float, float], None] = lambda since, until: None,
    ) -> ModelResponse:
        """Rate limits and server errors are retried.

        Only the request that is answered is the model's time. `leave_out` is told the rest: failed tries,
        their pauses, and the client library's work on a conversation that grows with every call.
        """
        parameters, began = ModelRequestParameters(function_tools=self._tools), time.time()
        for tries in itertools.count(1):
            request = model_request(
                self._model,
                messages,
                model_settings=self._provider.settings,
                model_request_parameters=parameters,
                instrument=False,
            )
            try:
                response = self._runner.run(asyncio.wait_for(request, within_s))
            except (failures.AgentRunError, failures.UserError) as error:
                self._raise_unless_passing(error, tries)
                asked_s = getattr(error, "retry_after", None)
                pause_s = BACKOFF_S[tries - 1] * random.uniform(0.75, 1) if asked_s is None else asked_s
                time.sleep(min(max(pause_s, 0), LONGEST_BACKOFF_S))
            except TimeoutError:
                raise OutOfBudget("time_s ran out while the model was answering") from None
            else:
                break
            finally:
                leave_out(began, max(began, self._sent))
                began = max(began, self._sent)
        leave_out(self._received, time.time())
        self._provider.reached = True
        return response

    def _raise_unless_passing(self, error: Exception, tries: int) -> None:
        provider, placeholders = self._provider, Placeholders()
        placeholders.keys[provider.key_variable] = provider.key
        cause = placeholders.hide(str(error))[:1000]
        # Pydantic AI does not know llama.cpp's name for it.
        if isinstance(error, failures.ModelContextWindowExceededError) or "exceed_context_size" in cause:
            raise OutOfBudget(f"the model's context window is full: {cause}") from None
        rejected = isinstance(error, failures.ModelRequestRejectedError | failures.UserError)
        unreachable = isinstance(error, failures.ModelConnectionError) and tries >= TRIES_TO_CONNECT
        if isinstance(error, _FOR_THE_USER) or ((rejected or unreachable) and not provider.reached):
            raise BimodeError(
                f"{provider.model} cannot be used: {cause}\n"
                f"Check the model's name, the base URL, {provider.key_variable} and the account's credit."
            ) from None
        if rejected or tries > len(BACKOFF_S):
            raise EpisodeError("provider", f"{provider.model} failed on try {tries}: {cause}") from None
