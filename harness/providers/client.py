"""Ask a model through Pydantic AI, with every request passing through a meter."""

import asyncio
import io
import time
from collections.abc import Mapping, Sequence
from typing import Any

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from .account import Account
from .conversation import Reply
from .endings import MAX_REASON_CHARS
from .meter import Meter


class ModelClient:
    """An open client for one model. `Provider.connect` makes one."""

    def __init__(
        self,
        model: Model,
        settings: ModelSettings,
        tools: Sequence[Mapping[str, Any]],
        meter: Meter,
        account: Account,
        runner: asyncio.Runner,
    ) -> None:
        self._model, self._settings, self._runner = model, settings, runner
        self._meter, self._account = meter, account
        definitions = [
            ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["parameters"],
                strict=False,
            )
            for tool in tools
        ]
        self._parameters = ModelRequestParameters(function_tools=definitions)

    def ask(self, messages: Sequence[ModelMessage]) -> tuple[Reply, ModelResponse]:
        """Send the conversation, and return the reply both in our form and in Pydantic AI's.

        Raises the exception that endings.py gives for a reply that is not usable. The time that the library
        spends on preparing and parsing is taken off the clock.
        """
        meter = self._meter
        meter.last = None
        response = ModelResponse([])
        library_error = ""
        began = time.time()
        request = model_request(
            self._model,
            messages,
            model_settings=self._settings,
            model_request_parameters=self._parameters,
            instrument=False,
        )
        try:
            response = self._runner.run(request)
        except Exception as error:  # The library does not wrap boto3's errors, such as a missing login.
            library_error = meter.upstream.redact(str(error) or repr(error))[:MAX_REASON_CHARS]
            # The message may name one of the library's classes, which means nothing to our users.
            library_error = library_error.replace("`OpenAIResponsesModel`", "the Responses API")
        exchange, now = meter.last, time.time()
        if exchange and not exchange.usage.failed:
            self._account.leave_out(began, exchange.began)
            began = exchange.ended
        self._account.leave_out(began, now)
        reply = exchange.reply if exchange else Reply()
        if library_error and reply.ending in ("answer", "calls", "paused"):
            reply = Reply(ending="rejected", reason=library_error)
        if ending := meter.stopped_by or meter.outcome(reply):
            raise ending
        return reply, response


def send_through(meter: Meter, boto_client: Any, loop: asyncio.AbstractEventLoop) -> None:
    """Route boto3's requests through the meter.

    boto3 has its own HTTP client on another thread, so we take over each request after it has been signed.
    """
    from botocore.awsrequest import AWSResponse  # type: ignore[import-untyped]
    from urllib3 import HTTPResponse

    def send(request: Any, **_: object) -> Any:
        outgoing = httpx2.Request(
            request.method, request.url, headers=dict(request.headers), content=request.body
        )
        response = asyncio.run_coroutine_threadsafe(meter.handle_async_request(outgoing), loop).result()
        body = HTTPResponse(io.BytesIO(response.content), preload_content=False)
        return AWSResponse(request.url, response.status_code, dict(response.headers), body)

    boto_client.meta.events.register("before-send", send)
