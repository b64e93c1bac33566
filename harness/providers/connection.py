"""Ask a model through its provider's client library, which sends each request through a meter."""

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

from .conversation import Reply
from .endings import MAX_REASON_CHARS
from .meter import Account, Meter


class Connection:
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
        """The reply, and the same as the library wants it back. Raises whatever its ending calls for.

        The library's work on a conversation that grows with every call is left out of the model's time.
        """
        meter, began = self._meter, time.time()
        meter.last, response, complaint = None, ModelResponse([]), ""
        request = model_request(
            self._model,
            messages,
            model_settings=self._settings,
            model_request_parameters=self._parameters,
            instrument=False,
        )
        try:
            response = self._runner.run(request)
        except Exception as error:  # boto3's own, such as for a missing login, are not wrapped.
            complaint = meter.upstream.redact(str(error) or repr(error))[:MAX_REASON_CHARS]
            complaint = complaint.replace(
                "`OpenAIResponsesModel`", "the Responses API"
            )  # A class of its own.
        exchange, now = meter.last, time.time()
        if exchange and not exchange.usage.failed:
            self._account.leave_out(began, exchange.began)
            began = exchange.ended
        self._account.leave_out(began, now)
        reply = exchange.reply if exchange else Reply()
        if complaint and reply.ending in ("answer", "calls", "paused"):
            reply = Reply(ending="rejected", reason=complaint)
        if ending := meter.stopped_by or meter.outcome(reply):
            raise ending
        return reply, response


def send_through(meter: Meter, boto_client: Any, loop: asyncio.AbstractEventLoop) -> None:
    """boto3 has an HTTP client of its own, on another thread. It hands us each request once it is signed."""
    from botocore.awsrequest import AWSResponse  # type: ignore[import-untyped]
    from urllib3 import HTTPResponse

    def send(request: Any, **_: object) -> Any:
        asked = httpx2.Request(
            request.method, request.url, headers=dict(request.headers), content=request.body
        )
        response = asyncio.run_coroutine_threadsafe(meter.handle_async_request(asked), loop).result()
        body = HTTPResponse(io.BytesIO(response.content), preload_content=False)
        return AWSResponse(request.url, response.status_code, dict(response.headers), body)

    boto_client.meta.events.register("before-send", send)
