"""Split an episode's known cost among its fresh input, its cached input and its output."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from ..experiment.settings import Price
from ..providers.prices import Prices
from ..record import Episode, Usage

_SAMPLE = 1000
"""The number of tokens that is priced in order to learn a rate.

It is small enough to stay below any long-context price tier.
"""


class Rates(NamedTuple):
    """What a model charges for a thousand tokens of each kind."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float


USUAL_RATES = Rates(input=1, cache_read=0.1, cache_write=1.25, cache_write_1h=2, output=5)
"""The rates assumed for a model that has a cost but no known price. Only their ratios matter."""


class UnitPrices(NamedTuple):
    """Prices in US dollars per token. `fresh` is for input that was not read from the cache."""

    fresh: float
    cached: float
    output: float


class PriceList:
    """Looks up the rates of a run's models. `configured` is the `prices` setting in the run's manifest."""

    def __init__(self, configured: Mapping[str, Any] | None = None) -> None:
        try:
            self._prices = Prices({model: Price(**price) for model, price in (configured or {}).items()})
        except (ValidationError, TypeError, AttributeError):  # The manifest may have been edited.
            self._prices = Prices({})
        self._known: dict[tuple[str | None, ...], Rates] = {}

    def unit_prices(self, episode: Episode) -> UnitPrices:
        """Return the prices per token at which the episode's tokens add up to its recorded cost.

        They are in the same proportions as its main model's rates. All are 0 if its cost or its token counts
        are unknown.
        """
        if episode.cost_usd is None or episode.input_tokens is None or episode.output_tokens is None:
            return UnitPrices(0, 0, 0)
        main = max(episode.requests, key=lambda request: request.input_tokens or 0, default=Usage())
        rates, cached = self._rates(main, episode.model), episode.cached_tokens or 0
        fresh = max(0, episode.input_tokens - cached)
        writes = sum(request.cache_write_tokens or 0 for request in episode.requests)
        long_writes = sum(request.cache_write_1h_tokens or 0 for request in episode.requests)
        plain = fresh * rates.input + cached * rates.cache_read + episode.output_tokens * rates.output
        premium = writes * (rates.cache_write - rates.input)
        long_premium = long_writes * (rates.cache_write_1h - rates.cache_write)
        # The totals in some of Claude Code's logs price a one-hour write as any other.
        if not math.isclose((plain + premium) / _SAMPLE, episode.cost_usd, rel_tol=1e-3):
            premium += long_premium
        fresh_rate, listed = rates.input + (premium / fresh if fresh else 0), plain + premium
        scale = episode.cost_usd / listed if listed > 0 else 0
        return UnitPrices(scale * fresh_rate, scale * rates.cache_read, scale * rates.output)

    def _rates(self, request: Usage, model: str | None) -> Rates:
        names = request.asked_for, request.model, model
        if names not in self._known:
            plain = Usage(
                asked_for=request.asked_for, model=request.model, input_tokens=_SAMPLE, output_tokens=0
            )
            changes: list[dict[str, int]] = [
                {},
                {"cached_tokens": _SAMPLE},
                {"cache_write_tokens": _SAMPLE},
                {"cache_write_tokens": _SAMPLE, "cache_write_1h_tokens": _SAMPLE},
                {"input_tokens": 0, "output_tokens": _SAMPLE},
            ]
            costs = [self._prices.cost(plain.model_copy(update=change), model) for change in changes]
            self._known[names] = Rates(*(cost or 0 for cost in costs)) if any(costs) else USUAL_RATES
        return self._known[names]
