"""The process that holds a relayed episode open. To the harness it is an agent like any other."""

import json
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import jinja2

from bimode.runtime.home import Unavailable
from bimode.tasks import SuiteError
from bimode.tasks.suites import load_suite, select

from ..errors import BimodeError
from ..manifest import add_to_run
from ..play import play
from ..record import Episode, Source
from ..slot import Slot
from ..stage import EpisodeError, OutOfBudget, Stage
from .ticket import MAX_REQUEST_BYTES, Ticket


class Relay:
    name = "relay"
    source: Source = "live"

    def __init__(self, ticket: Ticket, listener: socket.socket) -> None:
        self.model = ticket.experiment.players[0].model
        self._ticket, self._listener = ticket, listener
        self._caller: socket.socket | None = None

    def has_known_cost(self) -> bool:
        return False

    def play(self, stage: Stage) -> str:
        stage.episode.flags.append("relayed")
        self._listener.settimeout(self._ticket.idle_s)
        try:
            while True:
                match request := self._next_request():
                    case {"op": "brief"}:
                        self.reply(stage.episode.brief + self._instructions(stage))
                    case {"op": "call"}:
                        self.reply(stage.call(request["tool"], request["arguments"]).output)
                    case {"op": "answer"}:
                        return str(request["text"])
                    case {"op": "abandon"}:
                        _abandoned(stage, "abandoned")
        except (TimeoutError, KeyboardInterrupt):
            _abandoned(stage, f"abandoned: stopped, or no command for {self._ticket.idle_s:g} s")

    def _next_request(self) -> dict[str, Any]:
        self._caller = self._listener.accept()[0]
        self._caller.settimeout(60)
        with suppress(OSError, ValueError), self._caller.makefile("rb") as lines:
            return dict(json.loads(lines.readline(MAX_REQUEST_BYTES)))
        return {}

    def reply(self, text: str, failed: bool = False) -> None:
        if self._caller:
            with suppress(OSError), self._caller:
                self._caller.sendall(json.dumps({"text": text, "failed": failed}).encode() + b"\n")
            self._caller = None

    def last_word(self, text: str, failed: bool) -> None:
        """If set-up failed, the request for the brief is still waiting."""
        if self._caller is None:
            self._listener.settimeout(0.5)
            with suppress(OSError):
                self._next_request()
        self.reply(text, failed)

    def _instructions(self, stage: Stage) -> str:
        template = jinja2.Template(Path(__file__).with_name("instructions.md").read_text(), trim_blocks=True)
        tools = [tool | {"parameters": json.dumps(tool["parameters"])} for tool in stage.tool_definitions()]
        return str(template.render(tools=tools, id=self._ticket.id))


def _abandoned(stage: Stage, reason: str) -> NoReturn:
    """Giving up is a failure, or it would be a way to drop bad episodes. Never starting is not."""
    raise OutOfBudget(reason) if stage.episode.calls else EpisodeError("agent-start", reason)


def _verdict(episode: Episode) -> str:
    if episode.status != "done":
        return f"The episode has ended: {episode.reason}."
    passed = sum(check.passed for check in episode.checks)
    return f"The episode has ended. {passed} of {len(episode.checks)} checks passed."


def host(ticket: Ticket, listener: socket.socket) -> None:
    relay, experiment = Relay(ticket, listener), ticket.experiment
    try:
        (task,) = select(load_suite(experiment.suite), [ticket.key.task])
        with Slot() as slot:
            episode = play(ticket.key, task, relay, experiment, slot)
        add_to_run(ticket.out, episode, experiment, task)
        text, failed = _verdict(episode), episode.status == "error"
    except (BimodeError, SuiteError, Unavailable) as error:
        text, failed = str(error), True
    ticket.discard()
    relay.last_word(text, failed)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _listener = socket.socket(fileno=int(sys.argv[2]))
    _listener.set_inheritable(False)
    host(Ticket.find(sys.argv[1]), _listener)
