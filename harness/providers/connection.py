"""Ask a model: retry what is the provider's fault, time what is the model's, and read how the reply ended."""

import asyncio
import itertools
import random
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import httpx2
from pydantic_ai import exceptions as failures
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from ..errors import BimodeError, Declined, EpisodeError, OutOfBudget
from ..record import Usage
from .endings import raise_if_the_agents

if TYPE_CHECKING:
    from .provider import Provider

BACKOFF_S: Sequence[float] = (1, 2, 4, 8, 16, 32, 60)
LONGEST_BACKOFF_S = 300
TRIES_WITHOUT_A_REPLY = 3
"""For a request that hangs, and for a server that has never been reached."""
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
"""Endings of OpenAI-compatible servers that Pydantic AI passes on without a meaning."""
_OF_IMAGES = re.compile(
    r"(support|accept).{0,40}(image|vision)|(image|multi-?modal).{0,40}not supported", re.I
)
_FOR_THE_USER = (
    failures.ModelAuthenticationError,
    failures.ModelNotFoundError,
    failures.ModelQuotaExceededError,
)


class Wire:
    """When the last request left, and when its reply had arrived."""

    sent = received = 0.0

    def watch_httpx(self, client: httpx2.AsyncClient) -> None:
        async def on_request(request: httpx2.Request) -> None:
            self.sent = time.time()

        async def on_response(response: httpx2.Response) -> None:
            await response.aread()
            self.received = time.time()

        client.event_hooks["request"].append(on_request)
        client.event_hooks["response"].append(on_response)

    def watch_boto(self, client: Any) -> None:
        """It may stream the reply, and has no event for the end of that."""
        client.meta.events.register("before-send", lambda **_: setattr(self, "sent", time.time()))


class Reply(NamedTuple):
    response: ModelResponse
    usage: Usage | None
    """None if the server reported none."""

    def messages(self) -> list[tuple[str, bool]]:
        """Each message's text, and whether it is only commentary. One message may come in several parts."""
        texts = (part for part in self.response.parts if isinstance(part, TextPart))
        messages = itertools.groupby(
            texts, lambda part: (part.id, (part.provider_details or {}).get("phase"))
        )
        return [("".join(p.content for p in parts), phase == "commentary") for (_, phase), parts in messages]

    def answer(self) -> str | None:
        """The final message. None if the model has not finished: it calls a tool, or only comments.

        Raises OutOfBudget if the reply was cut off, and Declined if it holds no answer.
        """
        ended, details = self.response.finish_reason, self.response.provider_details or {}
        reason = str(details.get("refusal") or details.get("finish_reason") or ended)
        if ended == "length":
            raise OutOfBudget(f"the reply was cut off ({reason})")
        if ended == "content_filter":
            raise Declined(
                "refusal" if "refusal" in details or reason == "refusal" else "content-filter", reason
            )
        messages = [message for message in self.messages() if message[0].strip()]
        if not (messages or self.response.tool_calls):
            raise Declined("empty-reply", f"The reply holds no text and no tool call ({reason}).")
        finals = [text for text, commentary in messages if not commentary]
        return finals[-1] if finals and not self.response.tool_calls else None


class Connection:
    def __init__(
        self,
        provider: "Provider",
        model: Model,
        tools: Sequence[Mapping[str, Any]],
        runner: asyncio.Runner,
        wire: Wire,
    ) -> None:
        self._provider, self._model, self._runner, self._wire = provider, model, runner, wire
        self._tools = [
            ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["parameters"],
                strict=False,
            )
            for tool in tools
        ]

    def ask(
        self,
        messages: Sequence[ModelMessage],
        leave_out: Callable[[float, float], None] = lambda since, until: None,
    ) -> Reply:
        """Only the request that is answered is the model's time.

        `leave_out` is told the rest: failed tries, their pauses, and the client library's work on a
        conversation that grows with every call.
        """
        began = time.time()
        try:
            response = self._answered(messages)
        except BaseException:
            leave_out(began, time.time())
            raise
        self._provider.reached = True
        reply = Reply(response, self._usage(response))
        leave_out(began, self._wire.sent)
        if self._wire.received:
            leave_out(self._wire.received, time.time())
        return reply

    def _answered(self, messages: Sequence[ModelMessage]) -> ModelResponse:
        parameters, tries = ModelRequestParameters(function_tools=self._tools), 0
        while True:
            request = model_request(
                self._model,
                messages,
                model_settings=self._provider.settings,
                model_request_parameters=parameters,
                instrument=False,
            )
            try:
                response = self._runner.run(request)
                ended = (response.provider_details or {}).get("finish_reason")
                if response.finish_reason != "error" and ended not in _BROKEN_OFF:
                    return response
                raise failures.ModelAPIError(self._provider.model, f"the reply ended in an error ({ended})")
            except Exception as error:  # boto3's own, such as for a missing login, are not wrapped.
                self._raise_unless_passing(error, tries := tries + 1)
                asked_s = getattr(error, "retry_after", None) or 0
                time.sleep(
                    min(max(asked_s, BACKOFF_S[tries - 1] * random.uniform(0.75, 1)), LONGEST_BACKOFF_S)
                )

    def _raise_unless_passing(self, error: Exception, tries: int) -> None:
        provider = self._provider
        cause = provider.redact(str(error))[:1000]
        if isinstance(error, failures.ModelContextWindowExceededError):
            raise OutOfBudget(f"the conversation is too long for the model: {cause}") from None
        if not isinstance(error, failures.ModelQuotaExceededError):
            raise_if_the_agents(cause)
        rejected = isinstance(error, failures.ModelRequestRejectedError) or not isinstance(
            error, failures.AgentRunError
        )
        if rejected and _OF_IMAGES.search(cause):
            advice = "If it takes no images, set `vision = false` under [options]."
            raise BimodeError(f"{provider.model} refused a request: {cause}\n{advice}") from None
        silent = tries >= TRIES_WITHOUT_A_REPLY
        unreachable = silent and isinstance(error, failures.ModelConnectionError)
        if isinstance(error, _FOR_THE_USER) or ((rejected or unreachable) and not provider.reached):
            raise BimodeError(
                f"{provider.model} cannot be used: {cause}\nCheck the model's name and settings, "
                f"the base URL, {provider.route.key_variable} and the account's credit."
            ) from None
        if rejected or tries > len(BACKOFF_S) or (silent and isinstance(error, failures.ModelRequestTimeout)):
            raise EpisodeError("provider", f"{provider.model} failed on try {tries}: {cause}") from None

    def _usage(self, response: ModelResponse) -> Usage | None:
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
        return self._provider.prices.priced(usage, self._provider.model)
