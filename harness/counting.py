"""Work out an episode's metrics from its transcript, in the same way whoever played it."""

import json
import math
from collections.abc import Iterable
from itertools import pairwise
from typing import TypeVar

from .record import OWN_TOOLS, UNJUDGED, Call, Episode, Round, TokenSplit

BYTES_PER_TOKEN = 4
Number = TypeVar("Number", int, float)


def count(episode: Episode, tool_definitions: str = "", journalled: bool = True) -> None:
    """Fill in all but `time_s` and `model_s`. Without a journal, rounds and their times are unknown."""
    episode.tool_calls = len(episode.calls)
    episode.control_calls = sum(call.control for call in episode.calls)
    if journalled:
        for each in episode.journal:
            each.call = _call_during(each, episode.calls)
        episode.rounds = len(episode.journal)
        episode.exec_s = _total(each.exec_s for each in episode.journal)
        episode.wait_s = _total(_wait_s(call, episode.journal) for call in episode.calls)
    if episode.checks and episode.status != "error":
        episode.success = int(episode.status == "done" and all(check.passed for check in episode.checks))
        episode.score = sum(check.passed for check in episode.checks) / len(episode.checks)
    elif episode.status == "limit":
        episode.success = 0
    if UNJUDGED in episode.flags:  # A failed check settles it; passed ones do not.
        episode.success, episode.score = 0 if episode.success == 0 else None, None
    if OWN_TOOLS in episode.flags:
        episode.tool_calls = episode.control_calls = episode.wait_s = episode.model_s = None
    if episode.requests or OWN_TOOLS not in episode.flags:
        _count_tokens(episode, tool_definitions)


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def _count_tokens(episode: Episode, tool_definitions: str) -> None:
    """The estimate supposes a request for each call and for the answer, each sent all that came before."""
    brief = context = estimate_tokens(episode.brief) + estimate_tokens(tool_definitions)
    sent = written = read = 0
    for call in episode.calls:
        asked = estimate_tokens(call.said + call.tool + json.dumps(call.arguments, ensure_ascii=False))
        output = estimate_tokens(call.output)
        sent, written, read, context = (
            sent + context,
            written + asked,
            read + output,
            context + asked + output,
        )
    sent, written = sent + context, written + estimate_tokens(episode.answer or "")
    episode.token_split = TokenSplit(brief=brief, code=written, tool_output=read, resent=sent - brief - read)
    if requests := episode.requests:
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


def _between_writes_s(start: float, end: float, journal: list[Round]) -> float:
    """One call of Codex's JavaScript tool may hold several writes, and waits after each."""
    writes = [
        (each.at_s, each.at_s + (each.exec_s or 0))
        for each in journal
        if each.front_end == "repl" and each.at_s is not None and start <= each.at_s <= end
    ]
    return sum(max(0.0, begins - ended) for (_, ended), (begins, _) in pairwise(writes))


def _wait_s(call: Call, journal: list[Round]) -> float | None:
    """How long the call outlasted the last code that ran in it. A control call with none only waited."""
    if call.at_s is None or call.duration_s is None:
        return None
    end = call.at_s + call.duration_s
    spans = [(each.at_s, each.at_s + (each.exec_s or 0)) for each in journal if each.at_s is not None]
    ends = [finish for start, finish in spans if start <= end and finish >= call.at_s]
    if ends:
        return max(0.0, end - max(ends)) + _between_writes_s(call.at_s, end, journal)
    return call.duration_s if call.control else 0.0
