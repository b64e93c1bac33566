"""Account for an episode's tokens: what each request contained, and what each tool call added to later ones.

Every request resends its conversation's first request, and everything written and printed since. So the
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

MAX_DENSITY = 2
"""Tool output is assumed to have at most this many times its estimated tokens.

Further growth is unexplained.
"""
FRAMING_TOKENS = 50
"""The tokens that a provider may add around one call and its result."""
UNSEEN_PART_TOKENS = 3000
"""The most tokens allowed for content that a transcript only names, such as an image or a loaded tool."""
_UNSEEN_PARTS = ("[image]", "[tool_reference]")
_OPEN_CONVERSATIONS = 16


class Totals(NamedTuple):
    """An episode's token sums.

    A `_sent` field counts tokens every time that they are sent, and a `_new` field only once. `first` is a
    conversation's first request, `printed` is tool output, and `written` is the model's output.
    """

    requests: float = 0
    """The number of requests in the main conversation."""
    first_sent: float = 0
    side_requests: float = 0
    """The number in other conversations, such as a helper agent's or a request for a title."""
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
    """This is 0 if the episode's cost is unknown."""

    def times(self, share: float) -> "Cost":
        return Cost(self.tokens * share, self.usd * share)


class Charge(NamedTuple):
    """What one tool call cost."""

    request: Cost
    """The call's share of the reply that asked for it, and of the extra request that it made necessary."""
    written: Cost
    """The tokens that the model wrote for the call, counted each time that they were sent."""
    printed: Cost
    """The call's output, counted each time that it was sent."""
    printed_tokens: float
    """The size of the call's output, counted once."""


class Ledger(NamedTuple):
    totals: Totals
    charges: list[Charge]
    """One charge for each tool call."""


@dataclass(slots=True)
class _Request:
    input: int
    output: float
    cached: int = 0
    model: str | None = None
    calls: list[int] = field(default_factory=list)
    unseen_parts: int = 0
    written: float = 0
    """How many tokens of this request's reply the next request contains.

    `printed` is the same for its tools' output.
    """
    printed: float = 0
    kept: float = 1
    """The share of the earlier history that the next request still contains.

    Compaction makes it less than 1.
    """


def build_ledger(episode: Episode, prices: UnitPrices) -> Ledger:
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
    """Make up the requests that the token estimate assumes: one for each call, and one for the answer."""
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
    if all(asker is None for asker in askers):  # A usage file does not link them, so spread the calls evenly.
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
    """Group the requests into conversations, which no record marks.

    A request joins the recent conversation whose expected next size is closest to its own.
    """

    def distance(conversation: list[_Request], request: _Request) -> float | None:
        last = conversation[-1]
        if request.model != last.model or request.input < conversation[0].input:
            return None
        gap = request.input - last.input - last.output - sum(sizes[at].output for at in last.calls)
        # A reply with no call ends its conversation, unless no call was seen at all.
        goes_on = last.calls or not sizes or -last.output <= gap <= MAX_DENSITY * FRAMING_TOKENS
        return abs(gap) if goes_on else None

    found: list[list[_Request]] = []
    recent: list[list[_Request]] = []
    for request in requests:
        distances = {
            at: gap for at, each in enumerate(recent) if (gap := distance(each, request)) is not None
        }
        if distances:
            closest = min(reversed(distances), key=lambda at: distances[at])  # The latest wins a tie.
            conversation = recent.pop(closest)
        else:
            conversation = []
            found.append(conversation)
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
        has_dropped_older_text = growth < (written + printed) / MAX_DENSITY and request.input > base
        if has_dropped_older_text:
            older = min(request.input - base, max(0, following.input - base - written - printed))
            request.kept, growth = older / (request.input - base), following.input - base - older
        if growth >= request.output + printed / MAX_DENSITY:
            request.written = request.output
        else:  # Its reasoning is not sent again, so only what can be seen is.
            request.written = min(request.output, growth * written / (written + printed or 1))
        most = MAX_DENSITY * printed + FRAMING_TOKENS * len(request.calls)
        most += UNSEEN_PART_TOKENS * request.unseen_parts
        request.printed = min(growth - request.written, most)


def _resends(conversation: Sequence[_Request], prices: UnitPrices) -> list[tuple[float, float]]:
    """For each request, return how often a token that it added is sent later, and the total price of that."""
    found = [(0.0, 0.0)]
    sends = usd = 0.0  # For a token that is already in the history, from the following request on.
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
    """Yield the index and the charge of each call that a request asked for.

    The calls share `Charge.request` equally. They share the written and printed tokens in proportion to their
    sizes.
    """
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
