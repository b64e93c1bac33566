"""Price a run's stored episodes with the prices that its resume adds."""

from typing import Any

from ..experiment.settings import Price
from ..providers.prices import Prices
from ..record import Episode, Usage


class AddedPrices:
    """`before` and `now` are the settings in the two manifests."""

    def __init__(self, before: dict[str, Any], now: dict[str, Any]) -> None:
        earlier = before.get("prices", {})
        added = {
            model: Price(**price) for model, price in now.get("prices", {}).items() if model not in earlier
        }
        self._prices, self._has_any = Prices(added), bool(added)

    def __bool__(self) -> bool:
        return self._has_any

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
        named = usage
        if episode.agent != "command" and not usage.asked_for:  # It was stored before requests had that.
            named = usage.model_copy(update={"asked_for": episode.model})
        cost = self._prices.configured_cost(named, episode.model)
        return usage if cost is None else usage.model_copy(update={"cost_usd": cost})
