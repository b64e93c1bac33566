"""The gap between two arms is split into causes that add up to it."""

import random
from functools import partial

import pytest

from bimode.harness.analysis.ledger import build_ledger
from bimode.harness.analysis.loading import load_run
from bimode.harness.analysis.unit_prices import PriceList
from bimode.harness.record import Call, Usage
from bimode.harness.report.summary import summarise
from tests.harness.analysis.conversations import MODEL, conversation, counted, with_rounds, write_arms


def summary_of(path, base, new, seeds=2):
    return summarise(load_run(write_arms(path, seeds, base=base, new=new), explain=True))


def causes(path, measure="tokens", base=conversation, **change):
    """Those that are not 0, of an arm that differs from the base by `change`."""
    found = summary_of(path, base, partial(base, **change)).causes
    return {each.cause: getattr(each, measure) for each in found if abs(getattr(each, measure)) > 1e-8}


def ledger_of(episode):
    return build_ledger(episode, PriceList().unit_prices(episode))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"first": 3000}, {"first-request": 3 * 2000}),
        ({"outputs": (1400, 400)}, {"tool-output": 2 * 1000}),
        ({"outputs": (400, 1400)}, {"tool-output": 1000}),
        ({"written": 150}, {"model-output": (3 + 2 + 1) * 100}),
        ({"caches": False}, {}),
    ],
)
def test_one_change_has_one_cause_and_is_charged_for_each_request_that_sends_it(tmp_path, change, expected):
    assert causes(tmp_path, **change) == pytest.approx(expected)


def test_more_requests_are_charged_the_large_output_that_they_send_again(tmp_path):
    found = causes(tmp_path, base=partial(conversation, outputs=(9000,)), outputs=(9000, 1, 1, 1))
    assert found["requests"] > 3 * 10_000 > 50 * found["tool-output"]


def test_an_early_request_is_not_charged_outputs_that_it_never_sent(tmp_path):
    found = causes(tmp_path, base=partial(conversation, outputs=(9000,)), outputs=(0, 9000))
    assert 1000 <= found["requests"] < 1100 and "tool-output" not in found


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"caches": False}, {"cache-misses": (1000 + 1450) * 2.7e-6}),
        ({"first": 3000}, {"first-request": 2000 * (3 + 2 * 0.3) * 1e-6}),
        ({"outputs": (1400, 400)}, {"tool-output": 1000 * (3 + 0.3) * 1e-6}),
    ],
)
def test_cost_is_split_at_the_prices_of_fresh_and_cached_input(tmp_path, change, expected):
    assert causes(tmp_path, "cost_usd", **change) == pytest.approx(expected)


@pytest.mark.parametrize("caches", [True, False])
def test_more_requests_are_no_change_in_caching(tmp_path, caches):
    base = partial(conversation, caches=caches, first=20_000)
    found = causes(tmp_path, "cost_usd", base, outputs=(400, 400, 1, 1, 1))
    assert max(found, key=found.get) == "requests" and "cache-misses" not in found


def test_a_higher_price_is_not_blamed_on_the_agent(tmp_path):
    assert list(causes(tmp_path, "cost_usd", cost_usd=1.0)) == ["unexplained"]


def test_growth_that_no_output_accounts_for_is_unexplained(tmp_path):
    def with_a_hidden_reminder(**fields):
        requests = conversation(outputs=(10, 10)).requests
        requests[-1].input_tokens += 5000
        return conversation(outputs=(10, 10), requests=requests, **fields)

    summary = summary_of(tmp_path, partial(conversation, outputs=(10, 10)), with_a_hidden_reminder)
    assert summary.causes[-1].cause == "unexplained" and summary.causes[-1].tokens > 4900


@pytest.mark.parametrize("rng", range(5))
def test_the_causes_add_up_to_the_comparison_whatever_the_episodes(tmp_path, rng):
    draw = random.Random(rng)

    def anything(arm, seed):
        outputs = [draw.randrange(3000) for _ in range(draw.randrange(6))]
        made = conversation(outputs, draw.randrange(1, 9000), caches=draw.random() < 0.7)
        for request in made.requests:
            request.input_tokens = max(request.cached_tokens, request.input_tokens + draw.randint(-900, 900))
            request.cost_usd = None
        status = "error" if draw.random() < 0.1 else "done"
        about = {"task": f"task-{seed % 3}", "seed": seed // 6, "repeat": seed, "arm": arm, "status": status}
        return counted(calls=made.calls, requests=made.requests, **about)

    summary = summary_of(tmp_path, anything, anything, seeds=18)
    for metric in ("tokens", "cost_usd"):
        compared = summary.comparisons_of("new", None)[metric]
        total = sum(getattr(each, metric) for each in summary.causes)
        assert total == pytest.approx(compared.arm_mean - compared.baseline_mean, rel=1e-4)
    for arm in summary.arms:
        assert sum(arm.token_split.values()) == pytest.approx(arm.means["tokens"])
        assert min(arm.token_split.values()) >= 0


def test_estimated_tokens_are_split_too_and_say_so(tmp_path):
    short, long = (partial(with_rounds, ("print(1)", "x" * size)) for size in (400, 4400))
    summary = summary_of(tmp_path, short, long)
    assert {each.cause: each.tokens for each in summary.causes if each.tokens} == {"tool-output": 1000}
    assert all(each.estimated and each.cost_usd is None for each in summary.causes)
    assert "an estimated 1,000 more tokens" in summary.headlines[0].cause


def test_estimated_tokens_are_never_set_against_the_providers(tmp_path):
    assert summary_of(tmp_path, conversation, partial(with_rounds, ("print(1)", "1"))).causes == []


def test_a_request_for_a_title_is_not_taken_for_the_first_request():
    made = conversation()
    for call in made.calls:
        call.request += 1
    title = Usage(input_tokens=200, output_tokens=5, model=MODEL)
    totals = ledger_of(counted(calls=made.calls, requests=[title, *made.requests])).totals
    assert (totals.requests, totals.first_sent, totals.side_requests, totals.side_first_sent) == (
        3,
        3000,
        1,
        200,
    )


def test_an_output_that_the_agent_drops_from_its_context_is_charged_no_further():
    calls = [Call(tool="look", output="page" * 2000, request=at) for at in range(3)]
    requests = [Usage(input_tokens=size, output_tokens=0) for size in (1000, 3000, 3000, 3000)]
    charges = ledger_of(counted(calls=calls, requests=requests)).charges
    assert [charge.printed.tokens for charge in charges] == pytest.approx([2000] * 3, abs=5)


def test_reasoning_that_is_not_sent_again_is_not_taken_from_the_tools_share():
    requests = [Usage(input_tokens=size, output_tokens=5000) for size in (1000, 1600)]
    totals = ledger_of(counted(calls=[Call(tool="look", output="page" * 590)], requests=requests)).totals
    assert 590 < totals.printed_sent < 600


def test_a_logs_total_that_prices_a_one_hour_write_as_any_other_keeps_the_listed_rates():
    request = Usage(input_tokens=1000, cache_write_tokens=1000, cache_write_1h_tokens=1000, output_tokens=100)
    episode = counted(requests=[request.model_copy(update={"model": MODEL})], cost_usd=0.00375 + 0.0015)
    assert PriceList().unit_prices(episode) == pytest.approx((3.75e-6, 0.3e-6, 15e-6))
