"""Price a model request: by the config's own prices if it has them, else by genai-prices' bundled list."""

from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec

from ..errors import UsageError, warn_once
from ..experiment.settings import Budget, Price
from ..record import Usage
from .services import SERVICES, split_model


class Prices:
    def __init__(self, overrides: Mapping[str, Price], base_url: str | None = None) -> None:
        self._overrides = {split_model(model)[1]: price for model, price in overrides.items()}
        self._base_url = base_url

    def known(self, model: str | None) -> bool:
        return model is not None and self.cost(Usage(input_tokens=1, output_tokens=1), model) is not None

    def require(self, model: str | None, budget: Budget) -> None:
        """Refuse a budget in dollars that could not be kept."""
        if budget.cost_usd is not None and not self.known(model):
            raise UsageError(
                f"The budget cost_usd cannot be kept: no price is known for {model or 'an unnamed model'}. "
                "Name the model and give its price under [prices] in the config, or set a budget in tokens."
            )

    def priced(self, usage: Usage, model: str | None = None) -> Usage:
        """One request with its cost. A sum of requests would wrongly reach a long-context tier."""
        model = model or usage.model
        if usage.cost_usd is not None or usage.output_tokens is None:
            return usage
        cost = self.cost(usage, model) if model else None
        if cost is None:
            warn_once(
                f"No price is known for {model or 'an unnamed model'}, so its cost is left empty. "
                "Give one under [prices] in the config."
            )
        return usage.model_copy(update={"cost_usd": cost})

    def cost(self, usage: Usage, model: str) -> float | None:
        provider, name = split_model(model)
        reads, writes = usage.cached_tokens or 0, usage.cache_write_tokens or 0
        if price := self._overrides.get(name):
            return (
                max(0, usage.input_tokens - reads - writes) * price.input
                + reads * (price.input if price.cache_read is None else price.cache_read)
                + writes * (price.input if price.cache_write is None else price.cache_write)
                + (usage.output_tokens or 0) * price.output
            ) / 1e6
        if find_spec("genai_prices") is None:
            return None
        import genai_prices

        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=reads,
            cache_write_tokens=writes,
            output_tokens=usage.output_tokens,
        )
        if self._base_url:
            with suppress(LookupError, ValueError):
                return float(
                    genai_prices.calc_price(tokens, name, provider_api_url=self._base_url).total_price
                )
            if provider is None:  # The user's own server does not charge what a host of the same model does.
                return None
        listed = SERVICES[provider].price_list if provider else None
        if listed or not provider:
            with suppress(LookupError, ValueError):
                return float(genai_prices.calc_price(tokens, name, provider_id=listed).total_price)
        return None
