"""The plain agent loop: ask the model, make its tool calls, and repeat until it answers."""

from base64 import b64decode
from typing import Any

from pydantic import Field

from bimode.base.errors import UsageError

from ..episode.account import EpisodeAccount
from ..episode.active import ActiveEpisode
from ..errors import OutOfBudget, require_extra
from ..experiment import Experiment
from ..experiment.agents import Player
from ..experiment.settings import Settings
from ..record import Call
from .agent import Agent

NO_VISION = "\n[You cannot see images, so none is attached. Read the page as text.]"
UNREADABLE_CALL = "Your tool call could not be read. Make it again."
MAX_PAUSES = 10


class LlmOptions(Settings):
    api_key_env: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    """Pydantic AI's model settings, such as `temperature` or `max_tokens`."""
    vision: bool = True
    """Set this to false for a model that takes no images, if Pydantic AI does not know that."""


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
        self._has_vision = options.vision and self._provider.takes_images
        self.destination = self._provider.destination

    def has_known_cost(self) -> bool:
        return self._provider.prices.known(self._provider.model)

    def probe(self) -> float | None:
        return self._provider.probe()

    def play(self, episode: ActiveEpisode) -> str | None:
        from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart

        account = EpisodeAccount(episode)
        pauses = 0  # Replies in a row that neither call a tool nor answer.
        episode.redactor.add_keys(self._provider.upstream.keys.items())
        messages: list[ModelMessage] = [ModelRequest([UserPromptPart(episode.brief)])]
        with self._provider.connect(account, episode.tool_definitions()) as model, episode.clock:
            while pauses < MAX_PAUSES:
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
                messages.append(response)
                if results:
                    messages.append(ModelRequest(results))
                    pauses = 0
                else:
                    pauses += 1
        raise OutOfBudget(f"the model neither called a tool nor answered, {MAX_PAUSES} times in a row")

    def _result(self, call: Call, episode: ActiveEpisode) -> object:
        """Return a call's output for the model, with its images if the model can see them."""
        from pydantic_ai.messages import BinaryContent

        if not call.images:
            return call.output_for_model
        if not self._has_vision:
            return call.output_for_model + NO_VISION
        images = [episode.images[image_id] for image_id in call.images]
        attachments = [BinaryContent(b64decode(image.data), media_type=image.media_type) for image in images]
        return [call.output_for_model, *attachments]
