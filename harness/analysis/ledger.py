"""Account for an episode's tokens: what each request held, and what each call added to later requests.

A request sends its conversation's first request again, and all that was written and printed since. So the
growth from one request to the next is what the model wrote in between, plus what its tools printed.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ..estimates import CallSize, call_sizes, estimate_tokens
from ..record import Episode
from .unit_prices import UnitPrices

DENSEST = 2
"""Tool output is taken to hold at most this many times its estimated tokens. More growth is unexplained."""
FRAMING_TOKENS = 50
"""What a provider may add around one call and its result."""
UNSEEN_PART_TOKENS = 3000
"""The most for a part of an output that a transcript only names: an image, or a tool that a search loaded."""
_UNSEEN_PARTS = ("[image]", "[tool_reference]")
_OPEN_CONVERSATIONS = 16


class Totals(NamedTuple):
    """An episode's sums. What is `sent` counts each time that it is sent, and what is `new` counts once."""

    requests: float = 0
    """Those of its main conversation."""
    first_sent: float = 0
    side_requests: float = 0
    """Those of its other conversations, such as a helper agent's, or one for a title."""
    side_first_sent: float = 0
    first_new: float = 0
    first_cached: float = 0
    printed_sent: float = 0
    printed_new: float = 0
    written_sent: float = 0
    written_new: float = 0
    fresh_usd: float = 0
    cached_usd: float = 0
    output_usd: float = 0


class Cost(NamedTuple):
    tokens: float = 0
    usd: float = 0
    """0 in an episode whose cost is not known."""

    def times(self, share: float) -> "Cost":
        return Cost(self.tokens * share, self.usd * share)


class Charge(NamedTuple):
    """What one call cost."""

    request: Cost
    """Its share of the further request that it made necessary, and of the reply that asked for it."""
    written: Cost
    """What the model wrote for it, with every later request that sent that again."""
    printed: Cost
    """Its output, in every later request."""
    printed_tokens: float
    """Its output, once."""


class Ledger(NamedTuple):
    totals: Totals
    charges: list[Charge]
    """One for each call."""


@dataclass(slots=True)
class _Request:
    input: int
    output: float
    cached: int = 0
    model: str | None = None
    calls: list[int] = field(default_factory=list)
    unseen_parts: int = 0
    written: float = 0
    """Like `printed`, what the next request of its conversation holds of its calls."""
    printed: float = 0
    kept: float = 1
    """The share of the earlier calls that the next request still holds."""


def open_ledger(episode: Episode, prices: UnitPrices) -> Ledger:
    sizes = call_sizes(episode)
    is_estimated = episode.token_source == "estimated"
    requests = _estimated_requests(episode, sizes) if is_estimated else _measured_requests(episode, sizes)
    charges = [Charge(Cost(), Cost(), Cost(), size.output) for size in sizes]
    sums: dict[str, float] = defaultdict(float)
    conversations = _conversations(requests, sizes)
    main = max(conversations, key=lambda each: sum(request.input for request in each), default=None)
    for conversation in conversations:
        first, side = conversation[0], "" if conversation is main else "side_"
        sums[f"{side}requests"] += len(conversation)
        sums[f"{side}first_sent"] += len(conversation) * first.input
        sums["first_new"] += first.input
        sums["first_cached"] += first.cached
        _explain_growth(conversation, sizes)
        steps = zip(conversation, [*conversation[1:], None], _resends(conversation, prices), strict=True)
        for request, following, resends in steps:
            sums["printed_sent"] += request.printed * resends[0]
            sums["printed_new"] += request.printed
            sums["written_sent"] += request.written * resends[0]
            sums["written_new"] += request.written
            for call, charge in _charges(request, following, resends, sizes, prices):
                charges[call] = charge
    cached = episode.cached_tokens or 0
    sums["fresh_usd"] = prices.fresh * ((episode.input_tokens or 0) - cached)
    sums["cached_usd"] = prices.cached * cached
    sums["output_usd"] = prices.output * (episode.output_tokens or 0)
    return Ledger(Totals(**sums), charges)


def _estimated_requests(episode: Episode, sizes: Sequence[CallSize]) -> list[_Request]:
    """As the estimate supposes them: one for each call, and one for the answer."""
    context = episode.token_split.brief if episode.token_split else estimate_tokens(episode.brief)
    requests = []
    for at, size in enumerate(sizes):
        requests.append(_Request(context, size.written, calls=[at]))
        context += size.written + size.output
    return [*requests, _Request(context, estimate_tokens(episode.answer or ""))]


def _measured_requests(episode: Episode, sizes: Sequence[CallSize]) -> list[_Request]:
    usages = {at: each for at, each in enumerate(episode.requests) if not each.failed}
    if episode.tokens is None or any(each.input_tokens is None for each in usages.values()):
        return []
    requests = {
        at: _Request(each.input_tokens or 0, each.output_tokens or 0, each.cached_tokens or 0, each.model)
        for at, each in usages.items()
    }
    askers = [call.request for call in episode.calls]
    if all(asker is None for asker in askers):  # A usage file does not say, so they are taken in turn.
        turns = list(requests)[:-1]
        askers = [turns[at * len(turns) // len(askers)] for at in range(len(askers))] if turns else []
    for at, asker in enumerate(askers):
        if asker in requests:
            requests[asker].calls.append(at)
            requests[asker].unseen_parts += sum(map(episode.calls[at].output.count, _UNSEEN_PARTS))
    if any(each.output_tokens is None for each in usages.values()):  # A log may give only their total.
        answer = estimate_tokens(episode.answer or "")
        visible = [sum(sizes[at].written for at in each.calls) or answer or 1 for each in requests.values()]
        scale = (episode.output_tokens or 0) / sum(visible)
        for request, size in zip(requests.values(), visible, strict=True):
            request.output = size * scale
    return list(requests.values())


def _conversations(requests: Sequence[_Request], sizes: Sequence[CallSize]) -> list[list[_Request]]:
    """No record says which conversation a request is in. It joins the one whose next size is nearest."""

    def misfit(conversation: list[_Request], request: _Request) -> float | None:
        last = conversation[-1]
        if request.model != last.model or request.input < conversation[0].input:
            return None
        gap = request.input - last.input - last.output - sum(sizes[at].output for at in last.calls)
        # A reply with no call ends its conversation, unless no call was seen at all.
        goes_on = last.calls or not sizes or -last.output <= gap <= DENSEST * FRAMING_TOKENS
        return abs(gap) if goes_on else None

    found: list[list[_Request]] = []
    recent: list[list[_Request]] = []
    for request in requests:
        fits = [(gap, -at) for at, each in enumerate(recent) if (gap := misfit(each, request)) is not None]
        if fits:
            conversation = recent.pop(-min(fits)[1])
        else:
            found.append(conversation := [])
        conversation.append(request)
        recent = [*recent[-_OPEN_CONVERSATIONS:], conversation]
    return found


def _explain_growth(conversation: Sequence[_Request], sizes: Sequence[CallSize]) -> None:
    """Set each request's `written`, `printed` and `kept`."""
    base = conversation[0].input
    for request, following in pairwise(conversation):
        written = sum(sizes[at].written for at in request.calls)
        printed = sum(sizes[at].output for at in request.calls)
        growth = following.input - request.input
        if growth < (written + printed) / DENSEST and request.input > base:  # Older text has been dropped.
            older = min(request.input - base, max(0, following.input - base - written - printed))
            request.kept, growth = older / (request.input - base), following.input - base - older
        if growth >= request.output + printed / DENSEST:
            request.written = request.output
        else:  # Its reasoning is not sent again, so only what can be seen is.
            request.written = min(request.output, growth * written / (written + printed or 1))
        most = DENSEST * printed + FRAMING_TOKENS * len(request.calls)
        most += UNSEEN_PART_TOKENS * request.unseen_parts
        request.printed = min(growth - request.written, most)


def _resends(conversation: Sequence[_Request], prices: UnitPrices) -> list[tuple[float, float]]:
    """For each request: how often a token of its calls is sent afterwards, and what that costs in all."""
    found = [(0.0, 0.0)]
    sends = usd = 0.0  # Of a token that is no longer new, from the following request on.
    for request, following in reversed(list(pairwise(conversation))):
        later_sends, later_usd = following.kept * sends, following.kept * usd
        found.append((1 + later_sends, prices.fresh + later_usd))
        hit = min(1, following.cached / max(1, request.input))
        sends, usd = 1 + later_sends, hit * prices.cached + (1 - hit) * prices.fresh + later_usd
    return found[::-1]


def _charges(
    request: _Request,
    following: _Request | None,
    resends: tuple[float, float],
    sizes: Sequence[CallSize],
    prices: UnitPrices,
) -> Iterator[tuple[int, Charge]]:
    """Of each call that the request asked for. What they have in common is shared out by their sizes."""
    sends, usd_a_token = resends
    turn = Cost(request.output, request.output * prices.output)
    if following:
        usd = (following.input - following.cached) * prices.fresh + following.cached * prices.cached
        turn = Cost(turn.tokens + following.input, turn.usd + usd)
    written = Cost(
        request.output + request.written * sends,
        request.output * prices.output + request.written * usd_a_token,
    )
    all_written = sum(sizes[call].written for call in request.calls) or 1
    all_printed = sum(sizes[call].output for call in request.calls) or 1
    for call in request.calls:
        printed = request.printed * sizes[call].output / all_printed
        yield (
            call,
            Charge(
                turn.times(1 / len(request.calls)),
                written.times(sizes[call].written / all_written),
                Cost(printed * sends, printed * usd_a_token),
                printed if following else sizes[call].output,
            ),
        )
