"""Work out an episode's metrics from its transcript, in the same way whoever played it."""

import json
import math
from collections.abc import Iterable
from typing import TypeVar

from ..record import NO_ROUNDS, OTHER_BROWSER, OWN_TOOLS, UNJUDGED, Call, Episode, Round, TokenSplit
from ..timing import covered_s, round_spans, split_tool_time

BYTES_PER_TOKEN = 4
PIXELS_PER_TOKEN = 750
"""Anthropic's documented rule."""
Number = TypeVar("Number", int, float)


def count(episode: Episode, tool_definitions: str = "", journalled: bool = True) -> None:
    """Fill in all but the clock's `time_s` and `model_s`. Without a journal, rounds are unknown."""
    if journalled and OTHER_BROWSER not in episode.flags:
        for each in episode.journal:
            each.call = _call_during(each, episode.calls)
        episode.rounds = len(episode.journal)
        episode.flags += [NO_ROUNDS] * (episode.status != "error" and not episode.journal)
    if OWN_TOOLS in episode.flags:  # Its calls were not seen, and so neither was its thinking.
        episode.model_s, episode.exec_s = (
            None,
            covered_s(round_spans(episode.journal)) if episode.journal else None,
        )
    else:
        episode.tool_calls = len(episode.calls)
        episode.control_calls = sum(call.control for call in episode.calls)
        if episode.time_s is not None:
            for part, seconds in split_tool_time(
                episode.calls, episode.journal if journalled else None
            ).items():
                setattr(episode, part, seconds)
    score(episode)
    if episode.requests or OWN_TOOLS not in episode.flags:
        _count_tokens(episode, tool_definitions)


def score(episode: Episode) -> None:
    if episode.checks and episode.status != "error":
        episode.success = int(episode.status == "done" and all(check.passed for check in episode.checks))
        episode.score = sum(check.passed for check in episode.checks) / len(episode.checks)
    elif episode.status == "limit":
        episode.success = 0
    if UNJUDGED in episode.flags:  # A failed check settles it; passed ones do not.
        episode.success, episode.score = 0 if episode.success == 0 else None, None


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def _count_tokens(episode: Episode, tool_definitions: str) -> None:
    """The estimate supposes a request for each call and for the answer, each sent all that came before."""
    brief = context = estimate_tokens(episode.brief) + estimate_tokens(tool_definitions)
    pictures = {each.id: math.ceil(each.width * each.height / PIXELS_PER_TOKEN) for each in episode.images}
    sent = written = read = 0
    for call in episode.calls:
        asked = estimate_tokens(call.said + call.tool + json.dumps(call.arguments, ensure_ascii=False))
        output = estimate_tokens(call.output) + sum(pictures[name] for name in call.images)
        sent, written, read, context = (
            sent + context,
            written + asked,
            read + output,
            context + asked + output,
        )
    sent, written = sent + context, written + estimate_tokens(episode.answer or "")
    episode.token_split = TokenSplit(brief=brief, code=written, tool_output=read, resent=sent - brief - read)
    # If a server has left out any request's usage, all of the episode's tokens are estimated.
    if (requests := episode.requests) and len(requests) >= (episode.model_calls or 0):
        episode.token_source = "provider"
        episode.model_calls = len(requests)
        episode.input_tokens = _total(request.input_tokens for request in requests)
        episode.cached_tokens = _total(request.cached_tokens for request in requests)
        if episode.output_tokens is None:  # Else a log gave the total, and not each request's share.
            episode.output_tokens = _total(request.output_tokens for request in requests)
        if episode.cost_usd is None:
            episode.cost_usd = _total(request.cost_usd for request in requests)
    elif episode.status != "error":
        episode.token_source, episode.input_tokens, episode.output_tokens = "estimated", sent, written
    episode.tokens = _total([episode.input_tokens, episode.output_tokens])


def _total(values: Iterable[Number | None]) -> Number | None:
    """Unknown if any part is."""
    parts = list(values)
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == len(parts) else None


def _call_during(submitted: Round, calls: list[Call]) -> int | None:
    if submitted.at_s is None:
        return submitted.call
    begun = [
        index for index, call in enumerate(calls) if call.at_s is not None and call.at_s <= submitted.at_s
    ]
    return begun[-1] if begun else None
