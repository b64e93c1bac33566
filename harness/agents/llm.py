"""The agent that is a model and nothing more: ask it, make its tool calls, and repeat until it answers."""

from base64 import b64decode
from typing import Any

from pydantic import Field

from ..episode.account import EpisodeAccount
from ..episode.running import Agent, RunningEpisode
from ..errors import OutOfBudget, UsageError, require_extra
from ..experiment import Experiment
from ..experiment.settings import Player, Settings
from ..record import Call

BLIND = "\n[You cannot see images, so none is attached. Read the page as text.]"
UNREADABLE_CALL = "Your tool call could not be read. Make it again."
MOST_PAUSES = 10


class LlmOptions(Settings):
    api_key_env: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    """Pydantic AI's model settings, such as `temperature` or `max_tokens`."""
    vision: bool = True
    """False for a model that takes no images, if Pydantic AI does not know that of it."""


class Llm(Agent):
    def __init__(self, player: Player, experiment: Experiment) -> None:
        if not player.model:
            raise UsageError("The llm agent needs a model, such as --model openai:NAME or anthropic:NAME.")
        require_extra("llm")
        from ..providers.provider import Provider

        options = player.options_as(LlmOptions)
        self._provider = Provider(
            player.model, player.base_url, options.api_key_env, experiment, options.settings
        )
        self._provider.prices.require(player.model, experiment.budget)
        self._sees = options.vision and self._provider.takes_images
        self.destination = self._provider.destination

    def has_known_cost(self) -> bool:
        return self._provider.prices.known(self._provider.model)

    def try_out(self) -> float | None:
        return self._provider.try_out()

    def play(self, episode: RunningEpisode) -> str | None:
        from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart

        account, pauses = EpisodeAccount(episode), 0
        episode.placeholders.add_keys(self._provider.upstream.keys.items())
        messages: list[ModelMessage] = [ModelRequest([UserPromptPart(episode.brief)])]
        with self._provider.connect(account, episode.tool_definitions()) as model, episode.clock:
            while pauses < MOST_PAUSES:
                reply, response = model.ask(messages)
                episode.check_time()
                if reply.ending == "answer":
                    return reply.text
                if reply.ending == "malformed":
                    episode.report_unreadable_call(reply.reason, account.last_request)
                    messages.append(ModelRequest([UserPromptPart(UNREADABLE_CALL)]))
                    continue
                said, results = reply.said, []
                for asked in response.tool_calls:
                    call = episode.call(
                        asked.tool_name, asked.args or {}, said=said, request=account.last_request
                    )
                    results.append(
                        ToolReturnPart(asked.tool_name, self._result(call, episode), asked.tool_call_id)
                    )
                    said = ""
                messages += [response, ModelRequest(results)] if results else [response]
                pauses = 0 if results else pauses + 1
        raise OutOfBudget(f"the model neither called a tool nor answered, {MOST_PAUSES} times in a row")

    def _result(self, call: Call, episode: RunningEpisode) -> object:
        from pydantic_ai.messages import BinaryContent

        if not (call.images and self._sees):
            return call.told + BLIND * bool(call.images)
        shown = map(episode.images.__getitem__, call.images)
        return [
            call.told,
            *(BinaryContent(b64decode(each.data), media_type=each.media_type) for each in shown),
        ]
