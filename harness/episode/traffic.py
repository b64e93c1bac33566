"""Reconstruct a program's own tool calls from the requests and replies that pass through the model proxy.

A reply asks for a call, and a later request carries its output. The time in between is the call's duration.
"""

import time
from dataclasses import dataclass

from ..errors import OutOfBudget
from ..providers.account import Exchange
from ..providers.conversation import Message, Request, ToolCall
from ..record import Call
from ..timing import Span
from .account import EpisodeAccount
from .active import ActiveEpisode, parse_arguments
from .codex_tools import classify
from .counting import holds_code

MAX_PARALLEL_REQUESTS = 32


@dataclass
class _PendingCall:
    """A tool call whose output has not been seen yet. Its times are Unix times."""

    asked: ToolCall
    call: Call
    reply_began: float
    helper_began: float | None = None
    """When the call started a second conversation with the model. The time after that counts as thinking."""


class Traffic(EpisodeAccount):
    """An account that also records the tool calls that it sees in the traffic."""

    def __init__(self, episode: ActiveEpisode) -> None:
        super().__init__(episode)
        self._pending: list[_PendingCall] = []
        self._matched: set[int] = set()
        """The indexes of the calls to bimode's tools that have been matched with a reply."""
        self._thinking: list[Span] = []
        self._said = ""
        self._outage_began: float | None = None

    def admit(self, request: Request, arrived: float) -> None:
        results = [message for message in request.messages if message.role == "tool"]
        self._close(self._answered(results[-len(self._pending) :]), arrived)
        if self._outage_began:  # The program has retried a stream that broke.
            self.leave_out(self._outage_began, arrived)
            self._outage_began = None
        if request.tools:
            for each in self._pending:
                each.helper_began = each.helper_began or arrived
        super().admit(request, arrived)

    def record(self, exchange: Exchange) -> None:
        super().record(exchange)
        episode, reply = self.episode, exchange.reply
        if exchange.usage.failed:
            if reply.ending == "outage" and exchange.is_main:
                self._outage_began = exchange.began
            return
        self._thinking = [*self._thinking[-MAX_PARALLEL_REQUESTS:], (exchange.began, exchange.ended)]
        if exchange.is_main:
            self._outage_began = None
        if reply.ending == "malformed":
            episode.report_unreadable_call(reply.reason, self.last_request)
        elif reply.ending == "paused":
            self._said = f"{self._said}\n\n{reply.said}".strip()
        if reply.ending not in ("calls", "paused"):
            return
        for number, asked in enumerate(reply.calls):
            if self._calls_so_far() >= episode.budget.tool_calls:
                raise OutOfBudget(f"tool_calls reached {episode.budget.tool_calls}")
            call = _call_of(asked, self.last_request)
            episode.clock.begin(call)
            if number == 0:
                call.said, self._said = f"{self._said}\n\n{reply.said}".strip(), ""
            elif call.think_s is not None:
                call.think_s = 0
            self._pending.append(_PendingCall(asked, call, exchange.began))

    def leave_out(self, since: float, until: float) -> None:
        began = self.episode.clock.began
        calling = [(began + (each.call.at_s or 0), each.helper_began or until) for each in self._pending]
        self.episode.clock.leave_out(since, until, [*self._thinking, *calling])

    def finish(self) -> None:
        """Record the calls that were still pending when the program ended."""
        self._close([(each, "") for each in self._pending], time.time())

    def _calls_so_far(self) -> int:
        """Count recorded and pending calls.

        A pending call to one of bimode's tools may be recorded already.
        """
        unmatched = sum(not call.own for call in self.episode.calls) - len(self._matched)
        return len(self.episode.calls) + max(0, len(self._pending) - unmatched)

    def _answered(self, results: list[Message]) -> list[tuple[_PendingCall, str]]:
        """Pair pending calls with their outputs.

        Gemini may give a call no id, and then the name and order decide.
        """
        answered = []
        for each in self._pending:
            asked = each.asked
            fitting = (
                m for m in results if (m.answers == asked.id if asked.id else m.tool in ("", asked.name))
            )
            if (result := next(fitting, None)) is not None:
                results.remove(result)
                answered.append((each, result.text + "\n[image]" * len(result.images)))
        return answered

    def _close(self, answered: list[tuple[_PendingCall, str]], moment: float) -> None:
        """Record the answered calls as ending at `moment`."""
        closing = {id(each) for each, _ in answered}
        self._pending = [each for each in self._pending if id(each) not in closing]
        # bimode's tools record their own calls. A program may rename a tool, so a name need not match.
        own = [pair for pair in answered if not self._claim_our_call(pair[0], by_name=True)]
        own = [pair for pair in own if not self._claim_our_call(pair[0], by_name=False)]
        clock = self.episode.clock
        for each, output in own:
            call, replied_s = each.call, each.reply_began - clock.began
            call.output = output
            classify(call)
            rounds = (r for r in clock.rounds() if (r.at_s or 0) >= replied_s and holds_code(call, r.code))
            if first := next(rounds, None):  # A program may begin a call while the reply still streams.
                call.at_s = min(call.at_s or 0, first.at_s or 0)
            clock.end(call, moment if first else min(moment, each.helper_began or moment))
            self.episode.report_call(call)

    def _claim_our_call(self, each: _PendingCall, by_name: bool) -> bool:
        """Match a pending call with one that bimode's tools have recorded since its reply.

        Returns whether there was one.
        """
        since_s = each.reply_began - self.episode.clock.began
        for index, call in enumerate(self.episode.calls):
            is_free = not call.own and index not in self._matched and (call.at_s or 0) >= since_s
            if is_free and (each.asked.name.endswith(call.tool) or not by_name):
                self._matched.add(index)
                return True
        return False


def _call_of(asked: ToolCall, request: int | None) -> Call:
    call = Call(tool=asked.name, own=True, request=request)
    if asked.is_free_text:
        call.arguments = {"input": asked.arguments}
    else:
        call.arguments, problem = parse_arguments(asked.arguments)
        call.malformed = bool(problem)
    return call
