"""Read a program's own tool calls from its model's traffic.

A reply asks for a call, and a later request brings its output. The call lasts from the one to the other.
"""

import time
from dataclasses import dataclass

from ..errors import OutOfBudget
from ..providers.conversation import Message, Request, ToolCall
from ..providers.meter import Exchange
from ..record import Call
from ..timing import Span
from .account import EpisodeAccount
from .codex_tools import classify
from .counting import holds_code
from .running import RunningEpisode, parse_arguments

MOST_PARALLEL_REQUESTS = 32


@dataclass
class _Open:
    """A call whose output has not been seen. Its moments are on the wall clock."""

    asked: ToolCall
    call: Call
    reply_began: float
    helper_began: float | None = None
    """When another conversation first asked the model. From then on the time is that one's thinking."""


class Traffic(EpisodeAccount):
    def __init__(self, episode: RunningEpisode) -> None:
        super().__init__(episode)
        self._open: list[_Open] = []
        self._matched: set[int] = set()
        """The indexes of those calls to our tools that a reply has been found for."""
        self._thinking: list[Span] = []
        self._said = ""
        self._outage_began: float | None = None

    def admit(self, request: Request, arrived: float) -> None:
        results = [message for message in request.messages if message.role == "tool"]
        self._close(self._answered(results[-len(self._open) :]), arrived)
        if self._outage_began:  # The program has retried a stream that broke.
            self.leave_out(self._outage_began, arrived)
            self._outage_began = None
        for each in self._open if request.tools else ():
            each.helper_began = each.helper_began or arrived
        super().admit(request, arrived)

    def record(self, exchange: Exchange) -> None:
        super().record(exchange)
        episode, reply = self.episode, exchange.reply
        if exchange.usage.failed:
            if reply.ending == "outage" and exchange.is_main:
                self._outage_began = exchange.began
            return
        self._thinking = [*self._thinking[-MOST_PARALLEL_REQUESTS:], (exchange.began, exchange.ended)]
        if exchange.is_main:
            self._outage_began = None
        if reply.ending == "malformed":
            episode.report_unreadable_call(reply.reason, self.last_request)
        elif reply.ending == "paused":
            self._said = f"{self._said}\n\n{reply.said}".strip()
        for number, asked in enumerate(reply.calls if reply.ending in ("calls", "paused") else ()):
            if self._calls_so_far() >= episode.budget.tool_calls:
                raise OutOfBudget(f"tool_calls reached {episode.budget.tool_calls}")
            call = _call_of(asked, self.last_request)
            episode.clock.begin(call)
            if number == 0:
                call.said, self._said = f"{self._said}\n\n{reply.said}".strip(), ""
            elif call.think_s is not None:
                call.think_s = 0
            self._open.append(_Open(asked, call, exchange.began))

    def leave_out(self, since: float, until: float) -> None:
        began = self.episode.clock.began
        calling = [(began + (each.call.at_s or 0), each.helper_began or until) for each in self._open]
        self.episode.clock.leave_out(since, until, [*self._thinking, *calling])

    def finish(self) -> None:
        """Report the calls whose output the model was never sent."""
        self._close([(each, "") for each in self._open], time.time())

    def _calls_so_far(self) -> int:
        """An open call may be one to our tools that has been made already."""
        unmatched = sum(not call.own for call in self.episode.calls) - len(self._matched)
        return len(self.episode.calls) + max(0, len(self._open) - unmatched)

    def _answered(self, results: list[Message]) -> list[tuple[_Open, str]]:
        """Gemini may give a call no id, and then the tool's name and the order tell."""
        answered = []
        for each in self._open:
            asked = each.asked
            fitting = (
                m for m in results if (m.answers == asked.id if asked.id else m.tool in ("", asked.name))
            )
            if (result := next(fitting, None)) is not None:
                results.remove(result)
                answered.append((each, result.text + "\n[image]" * len(result.images)))
        return answered

    def _close(self, answered: list[tuple[_Open, str]], moment: float) -> None:
        closing = {id(each) for each, _ in answered}
        self._open = [each for each in self._open if id(each) not in closing]
        # Our tools report their own calls. A program may offer one under any name, but a like name fits best.
        own = [pair for pair in answered if not self._match(pair[0], by_name=True)]
        own = [pair for pair in own if not self._match(pair[0], by_name=False)]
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

    def _match(self, each: _Open, by_name: bool) -> bool:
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
