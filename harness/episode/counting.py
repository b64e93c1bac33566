"""Compute an episode's metrics from its transcript, in the same way for every agent."""

from collections.abc import Iterable
from typing import TypeVar

from ..estimates import call_sizes, estimate_first_request, estimate_tokens
from ..record import NO_ROUNDS, OTHER_BROWSER, OWN_TOOLS, UNJUDGED, Call, Episode, Round, TokenSplit, Usage
from ..timing import covered_s, round_spans, split_tool_time

Number = TypeVar("Number", int, float)


def count(episode: Episode, tool_definitions: str = "", journalled: bool = True) -> None:
    """Set every metric except `time_s` and `model_s`, which come from the clock.

    If the episode was not `journalled`, its rounds stay unknown.
    """
    if journalled and OTHER_BROWSER not in episode.flags:
        _count_rounds(episode)
    calls_are_unseen = OWN_TOOLS in episode.flags and not any(call.own for call in episode.calls)
    if calls_are_unseen:
        episode.model_s = None  # Thinking is the time between calls, so it is unknown too.
        episode.exec_s = covered_s(round_spans(episode.journal)) if episode.journal else None
    else:
        _count_calls(episode, journalled)
    score(episode)
    for call in episode.calls:
        if call.request is None:
            call.request = _request_before(call, episode.requests)
    answered = [request for request in episode.requests if not request.failed]
    if answered:
        episode.model_calls = len(answered)
        episode.request_bytes = _total(request.size_bytes for request in answered)
    has_usage = bool(answered) and all(request.input_tokens is not None for request in answered)
    if has_usage or not calls_are_unseen:
        _count_tokens(episode, tool_definitions)


def _count_rounds(episode: Episode) -> None:
    for each in episode.journal:
        each.call = _call_during(each, episode.calls)
    episode.rounds = len(episode.journal)
    if not episode.journal and episode.status != "error":
        episode.flags.append(NO_ROUNDS)


def _count_calls(episode: Episode, journalled: bool) -> None:
    episode.tool_calls = len(episode.calls)
    episode.control_calls = sum(call.control for call in episode.calls)
    if episode.time_s is not None:
        rounds = episode.journal if journalled else None
        for part, seconds in split_tool_time(episode.calls, rounds).items():
            setattr(episode, part, seconds)


def score(episode: Episode) -> None:
    """Set `success` and `score` from the episode's checks."""
    if episode.checks and episode.status != "error":
        episode.success = int(episode.status == "done" and all(check.passed for check in episode.checks))
        episode.score = sum(check.passed for check in episode.checks) / len(episode.checks)
    elif episode.status == "limit":
        episode.success = 0
    if UNJUDGED in episode.flags:
        episode.score = None
        if episode.success != 0:  # A failure is final, but a success still depends on the rubrics.
            episode.success = None


def _count_tokens(episode: Episode, tool_definitions: str) -> None:
    """Set the token counts from the provider's usage, or else estimate them from the transcript.

    The estimate assumes one request for each call and one for the answer, each resending everything before
    it.
    """
    brief = context = estimate_first_request(episode, tool_definitions)
    sent = written = read = 0
    for asked, output in call_sizes(episode):
        sent += context
        written += asked
        read += output
        context += asked + output
    sent += context
    written += estimate_tokens(episode.answer or "")
    episode.token_split = TokenSplit(brief=brief, code=written, tool_output=read, resent=sent - brief - read)
    turns = [request for request in episode.requests if not request.failed]
    # If a server has left out any request's usage, all of the episode's tokens are estimated.
    if turns and (used := _total(turn.input_tokens for turn in turns)) is not None:
        episode.token_source, episode.input_tokens = "provider", used
        episode.cached_tokens = _total(turn.cached_tokens for turn in turns)
        if episode.output_tokens is None:  # An imported log may have given the total already.
            episode.output_tokens = _total(turn.output_tokens for turn in turns)
        if episode.cost_usd is None:
            episode.cost_usd = _total(request.cost_usd for request in episode.requests)
    elif episode.status != "error":
        episode.token_source, episode.input_tokens, episode.output_tokens = "estimated", sent, written
    episode.tokens = _total([episode.input_tokens, episode.output_tokens])


def _total(values: Iterable[Number | None]) -> Number | None:
    """Return the sum, or None if any value is unknown."""
    parts = list(values)
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == len(parts) else None


def holds_code(call: Call, code: str) -> bool:
    """Return whether the first line of the code appears in the call's arguments."""
    line = code.strip().partition("\n")[0]
    return bool(line) and any(isinstance(text, str) and line in text for text in call.arguments.values())


def _call_during(submitted: Round, calls: list[Call]) -> int | None:
    """Return the index of the tool call that sent a round: the last one to begin before it.

    If one reply began several calls at once, the one whose arguments contain the code is chosen.
    """
    if submitted.at_s is None:
        return submitted.call
    begun = {
        index: call
        for index, call in enumerate(calls)
        if call.at_s is not None and call.at_s <= submitted.at_s
    }
    if not begun:
        return None
    latest = max(begun, key=lambda index: (begun[index].at_s, index))
    together = (index for index, call in begun.items() if call.own and call.request == begun[latest].request)
    return next((index for index in together if holds_code(begun[index], submitted.code)), latest)


def _request_before(call: Call, requests: list[Usage]) -> int | None:
    """Return the index of the last answered request before a call.

    This is for a program's calls to bimode's tools, which do not say which request asked for them.
    """
    sent = (i for i, each in enumerate(requests) if each.at_s is not None and each.at_s <= (call.at_s or 0))
    return max((index for index in sent if not requests[index].failed), default=None)
