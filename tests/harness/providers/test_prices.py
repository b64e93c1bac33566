"""What a request costs."""

import pytest

from bimode.harness.experiment.settings import Price
from bimode.harness.providers.apis import CHAT, MESSAGES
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


def chat_usage(usage=None, **body):
    stated = {"prompt_tokens": 100_000, "completion_tokens": 1_000} | (usage or {})
    return CHAT.read_reply({"model": "gpt-5.5", "usage": stated} | body).usage


@pytest.mark.parametrize(("tier", "dollars"), [("default", 0.53), ("priority", 1.325), ("flex", 0.265)])
def test_the_tier_that_served_a_request_sets_its_price(tier, dollars):
    assert cost(chat_usage(service_tier=tier), "openai:gpt-5.5") == pytest.approx(dollars)


@pytest.mark.parametrize(("kept", "dollars"), [("5m", 0.39), ("1h", 0.615)])
def test_a_cache_write_for_an_hour_costs_more(kept, dollars):
    stated = {"input_tokens": 0, "output_tokens": 1_000, "cache_creation_input_tokens": 100_000}
    stated["cache_creation"] = {f"ephemeral_{kept}_input_tokens": 100_000}
    usage = MESSAGES.read_reply({"model": "claude-sonnet-4-6", "content": [], "usage": stated}).usage
    assert cost(usage, "anthropic:claude-sonnet-4-6") == pytest.approx(dollars)


def test_what_was_billed_wins_over_the_list_and_not_over_the_config():
    model = "openrouter:openai/gpt-5.5"
    billed = chat_usage({"cost": 0.123}, model="openai/gpt-5.5")
    assert cost(billed, model) == 0.123
    assert cost(billed, model, {model: Price(input=1, output=0)}) == pytest.approx(0.1)


def test_a_deployment_has_the_price_of_the_model_that_served_it():
    served = chat_usage(model="gpt-4.1").model_copy(update={"asked_for": "my-deployment"})
    assert cost(served, "azure:my-deployment") == pytest.approx(0.208)


def test_reasoning_that_only_the_total_holds_is_output():
    apart = {"completion_tokens_details": {"reasoning_tokens": 9_000}, "total_tokens": 110_000}
    within = {"completion_tokens_details": {"reasoning_tokens": 900}, "total_tokens": 101_000}
    assert (chat_usage(apart).output_tokens, chat_usage(within).output_tokens) == (10_000, 1_000)


def test_one_model_at_two_providers_has_each_ones_price():
    own = {"openai:gpt-5.5": Price(input=10, output=0), "azure:gpt-5.5": Price(input=20, output=0)}
    assert [cost(chat_usage(), model, own) for model in own] == [1, 2]
