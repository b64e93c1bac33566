"""What a request costs."""

import pytest

from bimode.harness.experiment.settings import Price
from bimode.harness.providers.prices import Prices
from bimode.harness.record import Usage

MOSTLY_CACHED = Usage(input_tokens=17_111, cached_tokens=17_102, output_tokens=0)


def cost(usage, model, overrides=None, base_url=None):
    return Prices(overrides or {}, base_url).priced(usage, model).cost_usd


def test_only_uncached_input_is_billed_at_the_full_rate():
    own = {"openai:mine": Price(input=1_000_000, output=0, cache_read=0)}
    assert cost(MOSTLY_CACHED, "mine", own) == 9


@pytest.mark.parametrize("model", ["openai:gpt-5.5", "anthropic:claude-sonnet-4-6"])
def test_listed_prices_bill_cached_input_once_and_for_less(model):
    nine = cost(Usage(input_tokens=9, output_tokens=0), model)
    cached = cost(Usage(input_tokens=17_102, cached_tokens=17_102, output_tokens=0), model)
    assert cost(MOSTLY_CACHED, model) == pytest.approx(nine + cached)
    assert cached < nine / 9 * 17_102 / 2


def test_the_configs_price_wins_over_the_list():
    own = {"gpt-5.5": Price(input=1, output=10, cache_write=2)}
    usage = Usage(
        input_tokens=3_000_000, cached_tokens=1_000_000, cache_write_tokens=1_000_000, output_tokens=100_000
    )
    assert cost(usage, "openai:gpt-5.5", own) == pytest.approx(1 + 1 + 2 + 1)


def test_an_unknown_price_is_empty_with_one_warning(capsys):
    assert [cost(MOSTLY_CACHED, "openai:unheard-of") for _ in range(3)] == [None] * 3
    assert capsys.readouterr().err.count("No price is known") == 1


def test_ones_own_server_is_not_given_a_hosts_price():
    assert cost(MOSTLY_CACHED, "gpt-5.5", base_url="http://127.0.0.1:8080/v1") is None
