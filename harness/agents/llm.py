"""The agent that is a model and nothing more: ask it, make its tool calls, and repeat until it answers."""

from typing import Any

from pydantic import Field

from ..episode.running import Agent, RunningEpisode
from ..errors import BimodeError, UsageError, require_extra
from ..experiment import Experiment
from ..experiment.settings import Player, Settings


class LlmOptions(Settings):
    api_key_env: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    """Pydantic AI's model settings, such as `temperature` or `max_tokens`."""


class Llm(Agent):
    def __init__(self, player: Player, experiment: Experiment) -> None:
        if not player.model:
            raise UsageError("The llm agent needs a model, such as --model openai:NAME or anthropic:NAME.")
        require_extra("llm")
        from ..models.provider import Provider

        options = player.options_as(LlmOptions)
        self._provider = Provider(
            player.model, player.base_url, experiment.prices, options.api_key_env, options.settings
        )
        self._provider.prices.require(player.model, experiment.budget)

    def has_known_cost(self) -> bool:
        return self._provider.prices.known(self._provider.model)

    def play(self, episode: RunningEpisode) -> str | None:
        from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart

        provider, clock, budget = self._provider, episode.clock, episode.budget
        episode.placeholders.keys[provider.key_variable] = provider.key
        messages: list[ModelMessage] = [ModelRequest([UserPromptPart(episode.brief)])]
        with provider.connect(episode.tool_definitions()) as model, clock:
            while True:
                episode.check_budget()
                response = model.ask(messages, budget.time_s - clock.elapsed_s(), clock.leave_out)
                with clock.stopped():
                    request = episode.report_request(provider.usage(response))
                if request is None and (budget.tokens or budget.cost_usd):
                    raise BimodeError(
                        "The server reports no usage, so a budget in tokens or dollars cannot be kept."
                    )
                said, results = response.text or "", []
                if not response.tool_calls:
                    return said
                for asked in response.tool_calls:
                    call = episode.call(asked.tool_name, asked.args or {}, said=said, request=request)
                    results.append(ToolReturnPart(asked.tool_name, call.output, asked.tool_call_id))
                    said = ""
                messages += [response, ModelRequest(results)]
