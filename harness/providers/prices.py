"""Price a request: by the experiment's prices, else by what was billed, else by genai-prices' list."""

import re
from collections.abc import Mapping
from contextlib import suppress

from bimode.base.errors import UsageError

from ..errors import warn_once
from ..experiment.settings import Budget, Price
from ..record import Usage
from .services import SERVICES, provider_of, service_at, split_model

Name = tuple[str | None, str]
"""A model's provider prefix, if it has one, and the rest of its name."""


class Prices:
    """Prices requests. A `model` argument is the experiment's model, used only if the request names none."""

    def __init__(self, overrides: Mapping[str, Price], base_url: str | None = None) -> None:
        named = ((split_model(model), price) for model, price in overrides.items())
        self._overrides = {(provider_of(prefix), name): price for (prefix, name), price in named}
        self._base_url = base_url

    def known(self, model: str | None) -> bool:
        if model is None:
            return False
        prefix = split_model(model)[0] or service_at(self._base_url)
        usage = Usage(input_tokens=1, output_tokens=1)
        return bool(prefix and SERVICES[prefix].states_cost) or self.cost(usage, model) is not None

    def require(self, model: str | None, budget: Budget) -> None:
        """Refuse a budget in dollars that could not be kept."""
        if budget.cost_usd is not None and not self.known(model):
            raise UsageError(
                f"The budget cost_usd cannot be kept: no price is known for {model or 'an unnamed model'}. "
                "Name the model and give its price under [prices] in the config, or set a budget in tokens."
            )

    def priced(self, usage: Usage, model: str | None = None) -> Usage:
        """Return one request's usage with its cost.

        Do not pass a sum, which could reach a long-context price tier.
        """
        if usage.input_tokens is None or usage.output_tokens is None:
            return usage
        cost = self.cost(usage, model)
        if cost is None:
            name = usage.asked_for or usage.model or model or "an unnamed model"
            warn_once(
                f"No price is known for {name}, so its cost is left empty. "
                "Give one under [prices] in the config."
            )
        return usage.model_copy(update={"cost_usd": cost})

    def cost(self, usage: Usage, model: str | None) -> float | None:
        if (configured := self.configured_cost(usage, model)) is not None:
            return configured
        if usage.cost_usd is not None:
            return usage.cost_usd
        served_first = reversed(_names(usage, model))
        listed = (self._listed_cost(usage, name) for name in served_first)
        return next((cost for cost in listed if cost is not None), None)

    def configured_cost(self, usage: Usage, model: str | None) -> float | None:
        """Return the cost at the experiment's own prices, or None if it gives none for this model."""
        price = next(filter(None, map(self._override, _names(usage, model))), None)
        if price is None or usage.input_tokens is None or usage.output_tokens is None:
            return None
        reads, writes = usage.cached_tokens or 0, usage.cache_write_tokens or 0
        return (
            max(0, usage.input_tokens - reads - writes) * price.input
            + reads * (price.input if price.cache_read is None else price.cache_read)
            + writes * (price.input if price.cache_write is None else price.cache_write)
            + usage.output_tokens * price.output
        ) / 1e6

    def _override(self, model: Name) -> Price | None:
        """Find the experiment's price for a model.

        A name without a prefix matches that model at any provider.
        """
        prefix, name = model
        if price := self._overrides.get((provider_of(prefix), name)) or self._overrides.get((None, name)):
            return price
        of_any = [price for (_, other), price in self._overrides.items() if other == name]
        return of_any[0] if prefix is None and len(of_any) == 1 else None

    def _listed_cost(self, usage: Usage, model: Name) -> float | None:
        import genai_prices  # Slow to import.

        prefix, name = model
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens or 0,
            cache_write_tokens=usage.cache_write_tokens or 0,
            cache_write_1h_tokens=usage.cache_write_1h_tokens,
            output_tokens=usage.output_tokens,
            web_searches=usage.web_searches,
        )
        tier = dict.fromkeys(("service_tier", "speed"), usage.tier) if usage.tier else None
        if self._base_url:
            with suppress(LookupError, ValueError):
                found = genai_prices.calc_price(
                    tokens, name, provider_api_url=self._base_url, price_context=tier
                )
                return float(found.total_price)
            if prefix is None:  # The user's own server does not charge what a host of the same model does.
                return None
        listed = SERVICES[prefix].price_list if prefix else None
        if listed or not prefix:
            with suppress(LookupError, ValueError):
                found = genai_prices.calc_price(tokens, name, provider_id=listed, price_context=tier)
                return float(found.total_price)
        return None


def _names(usage: Usage, model: str | None) -> list[Name]:
    """Return the model that was asked for and then the one that answered, each with its provider prefix."""
    runs_prefix = split_model(model or "")[0]
    names = list(filter(None, (usage.asked_for, usage.model))) or list(filter(None, [model]))
    # Claude Code takes the size of the context after a name, as in `sonnet[1m]`.
    split = (split_model(re.sub(r"\[\w+\]$", "", name)) for name in names)
    return [(prefix or runs_prefix, name) for prefix, name in split]
