"""Price a run's stored episodes with the prices that its resume adds."""

from typing import Any

from ..experiment.settings import Price
from ..providers.prices import Prices
from ..providers.services import split_model
from ..record import Episode, Usage


class AddedPrices:
    """`before` and `now` are the settings in the two manifests."""

    def __init__(self, before: dict[str, Any], now: dict[str, Any]) -> None:
        earlier = before.get("prices", {})
        added = {
            model: Price(**price) for model, price in now.get("prices", {}).items() if model not in earlier
        }
        self._prices, self._names = Prices(added), {split_model(model)[1] for model in added}
        self._base_urls = {player["name"]: player["base_url"] for player in now.get("players", ())}

    def __bool__(self) -> bool:
        return bool(self._names)

    def reprice(self, episode: Episode) -> bool:
        """As if it had been played with them. Returns whether it has changed."""
        requests = [self._repriced(usage, episode) for usage in episode.requests]
        if requests == episode.requests:
            return False
        episode.requests, costs = requests, [usage.cost_usd for usage in requests]
        if episode.token_source == "provider" and None not in costs:
            episode.cost_usd = sum(filter(None, costs))
        return True

    def _repriced(self, usage: Usage, episode: Episode) -> Usage:
        is_program = episode.agent == "command"
        model = (is_program and usage.model) or episode.model or ""
        if split_model(model)[1] not in self._names or usage.output_tokens is None:
            return usage
        listed = Prices({}, self._base_urls.get(episode.player)).cost(usage, model)
        if is_program and usage.cost_usd not in (None, listed):  # The program has said what it paid.
            return usage
        return usage.model_copy(update={"cost_usd": self._prices.cost(usage, model)})
