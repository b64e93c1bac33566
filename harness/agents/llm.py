"""The agent that is a model and nothing more: ask it, make its tool calls, and repeat until it answers."""

from typing import Any

from pydantic import Field

from ..config import Experiment, Player, Settings
from ..errors import BimodeError, UsageError, require_extra
from ..record import Source, Usage
from ..stage import OutOfBudget, Stage
from .options import read_options


class LlmOptions(Settings):
    api_key_env: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    """Pydantic AI's model settings, such as `temperature` or `max_tokens`."""


class Llm:
    name = "llm"
    source: Source = "live"

    def __init__(self, player: Player, experiment: Experiment) -> None:
        if not player.model:
            raise UsageError("The llm agent needs a model, such as --model openai:NAME or anthropic:NAME.")
        require_extra("llm", "pydantic_ai")
        from ..provider import Provider

        options = read_options(LlmOptions, player)
        self.model = player.model
        self._provider = Provider(
            player.model, player.base_url, experiment.prices, options.api_key_env, options.settings
        )
        self._provider.prices.require(self.model, experiment.budget)

    def has_known_cost(self) -> bool:
        return self._provider.prices.known(self.model)

    def play(self, stage: Stage) -> str | None:
        from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart
        from pydantic_ai.tools import ToolDefinition

        stage.placeholders.keys[self._provider.key_variable] = self._provider.key
        tools = [
            ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["parameters"],
                strict=False,
            )
            for tool in stage.tool_definitions()
        ]
        messages: list[ModelMessage] = [ModelRequest([UserPromptPart(stage.episode.brief)])]
        with self._provider.connect() as model:
            stage.start_clock()
            while True:
                stage.check_budget()
                left_s = stage.budget.time_s - stage.elapsed_s()
                response = model.ask(messages, tools, within_s=left_s, on_delay=stage.leave_out)
                request = _count(stage, self._provider.usage(response))
                said = response.text or ""
                if not response.tool_calls:
                    return said
                results = []
                for asked in response.tool_calls:
                    call = stage.call(asked.tool_name, asked.args or {}, said, request)
                    results.append(ToolReturnPart(asked.tool_name, call.output, asked.tool_call_id))
                    said = ""
                messages += [response, ModelRequest(results)]
                if stage.episode.model_calls == stage.budget.model_calls:
                    raise OutOfBudget(f"model_calls reached {stage.budget.model_calls}")


def _count(stage: Stage, usage: Usage | None) -> int | None:
    """Record a request. If the server has left out any usage, all the episode's tokens are estimated."""
    episode = stage.episode
    earlier = episode.model_calls or 0
    episode.model_calls = earlier + 1
    if usage and len(episode.requests) == earlier:
        return stage.count_request(usage)
    if stage.budget.tokens or stage.budget.cost_usd:
        raise BimodeError("The server reports no usage, so a budget in tokens or dollars cannot be kept.")
    episode.requests.clear()
    for call in episode.calls:
        call.request = None
    return None
