"""When a resumed run adds prices, apply them to the episodes that are already stored."""

from typing import Any

from ..experiment.settings import Price
from ..providers.prices import Prices
from ..record import Episode, Usage


class AddedPrices:
    """The prices that a resumed run adds: those that are in the config `now` but not in the config `before`.

    An instance is falsy if no price was added.
    """

    def __init__(self, before: dict[str, Any], now: dict[str, Any]) -> None:
        earlier = before.get("prices", {})
        added = {
            model: Price(**price) for model, price in now.get("prices", {}).items() if model not in earlier
        }
        self._prices, self._has_any = Prices(added), bool(added)

    def __bool__(self) -> bool:
        return self._has_any

    def reprice(self, episode: Episode) -> bool:
        """Give the episode the cost that it would have had with these prices. Returns whether it changed."""
        requests = [self._repriced(usage, episode) for usage in episode.requests]
        if requests == episode.requests:
            return False
        episode.requests, costs = requests, [usage.cost_usd for usage in requests]
        if episode.token_source == "provider" and None not in costs:
            episode.cost_usd = sum(filter(None, costs))
        return True

    def _repriced(self, usage: Usage, episode: Episode) -> Usage:
        named = usage
        if episode.agent != "command" and not usage.asked_for:  # The first release did not store `asked_for`.
            named = usage.model_copy(update={"asked_for": episode.model})
        cost = self._prices.configured_cost(named, episode.model)
        return usage if cost is None else usage.model_copy(update={"cost_usd": cost})
