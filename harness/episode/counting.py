"""Work out an episode's metrics from its transcript, in the same way whoever played it."""

from collections.abc import Iterable
from typing import TypeVar

from ..estimates import call_sizes, estimate_tokens
from ..record import NO_ROUNDS, OTHER_BROWSER, OWN_TOOLS, UNJUDGED, Call, Episode, Round, TokenSplit, Usage
from ..timing import covered_s, round_spans, split_tool_time

Number = TypeVar("Number", int, float)


def count(episode: Episode, tool_definitions: str = "", journalled: bool = True) -> None:
    """Fill in all but the clock's `time_s` and `model_s`. Without a journal, rounds are unknown."""
    if journalled and OTHER_BROWSER not in episode.flags:
        for each in episode.journal:
            each.call = _call_during(each, episode.calls)
        episode.rounds = len(episode.journal)
        episode.flags += [NO_ROUNDS] * (episode.status != "error" and not episode.journal)
    calls_are_unseen = OWN_TOOLS in episode.flags and not any(call.own for call in episode.calls)
    if calls_are_unseen:  # And so is its thinking.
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
    for call in episode.calls:
        if call.request is None:
            call.request = _request_before(call, episode.requests)
    if turns := [request for request in episode.requests if not request.failed]:
        episode.model_calls, episode.request_bytes = len(turns), _total(turn.size_bytes for turn in turns)
    if not calls_are_unseen or (turns and all(turn.input_tokens is not None for turn in turns)):
        _count_tokens(episode, tool_definitions)


def score(episode: Episode) -> None:
    if episode.checks and episode.status != "error":
        episode.success = int(episode.status == "done" and all(check.passed for check in episode.checks))
        episode.score = sum(check.passed for check in episode.checks) / len(episode.checks)
    elif episode.status == "limit":
        episode.success = 0
    if UNJUDGED in episode.flags:  # A failed check settles it; passed ones do not.
        episode.success, episode.score = 0 if episode.success == 0 else None, None


def _count_tokens(episode: Episode, tool_definitions: str) -> None:
    """The estimate supposes a request for each call and for the answer, each sent all that came before."""
    brief = context = estimate_tokens(episode.brief) + estimate_tokens(tool_definitions)
    sent = written = read = 0
    for asked, output in call_sizes(episode):
        sent, written, read, context = (
            sent + context,
            written + asked,
            read + output,
            context + asked + output,
        )
    sent, written = sent + context, written + estimate_tokens(episode.answer or "")
    episode.token_split = TokenSplit(brief=brief, code=written, tool_output=read, resent=sent - brief - read)
    turns = [request for request in episode.requests if not request.failed]
    # If a server has left out any request's usage, all of the episode's tokens are estimated.
    if turns and (used := _total(turn.input_tokens for turn in turns)) is not None:
        episode.token_source, episode.input_tokens = "provider", used
        episode.cached_tokens = _total(turn.cached_tokens for turn in turns)
        if episode.output_tokens is None:  # Else a log gave the total, and not each request's share.
            episode.output_tokens = _total(turn.output_tokens for turn in turns)
        if episode.cost_usd is None:
            episode.cost_usd = _total(request.cost_usd for request in episode.requests)
    elif episode.status != "error":
        episode.token_source, episode.input_tokens, episode.output_tokens = "estimated", sent, written
    episode.tokens = _total([episode.input_tokens, episode.output_tokens])


def _total(values: Iterable[Number | None]) -> Number | None:
    """Unknown if any part is."""
    parts = list(values)
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == len(parts) else None


def holds_code(call: Call, code: str) -> bool:
    """Whether the first line of the code stands in the call's arguments."""
    line = code.strip().partition("\n")[0]
    return bool(line) and any(isinstance(text, str) and line in text for text in call.arguments.values())


def _call_during(submitted: Round, calls: list[Call]) -> int | None:
    """The latest to have begun. Of those that one reply began together, the one that holds the code."""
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
    """For a call that a program made to our tools, which do not know who asked for it."""
    sent = (i for i, each in enumerate(requests) if each.at_s is not None and each.at_s <= (call.at_s or 0))
    return max((index for index in sent if not requests[index].failed), default=None)
