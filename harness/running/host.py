"""The process that holds a relayed episode open. To the harness it is an agent like any other."""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import jinja2

from bimode.runtime.home import Unavailable
from bimode.tasks import SuiteError

from ..agents.external.ticket import POLL_S, Ticket
from ..episode.play import play
from ..episode.running import Agent, RunningEpisode
from ..episode.tool_server import ToolServer
from ..errors import BimodeError, EpisodeError, OutOfBudget
from ..experiment import Experiment
from ..record import RELAYED
from .plan import Plan
from .study import add_to_study


class Relay(Agent):
    def __init__(self, ticket: Ticket) -> None:
        self._ticket = ticket

    def play(self, episode: RunningEpisode) -> str:
        ticket, ending = self._ticket, None
        episode.report(flags=[RELAYED])
        with ToolServer(episode) as tools, episode.clock, suppress(KeyboardInterrupt):
            ticket.post("offer", {"url": tools.url(), "brief": episode.brief + self._instructions(episode)})
            while not (ending := ticket.posted("ending")) and tools.idle_s() < ticket.idle_s:
                time.sleep(POLL_S)
                if tools.failure:
                    raise tools.failure
        if ending and "answer" in ending:
            return str(ending["answer"])
        reason = "abandoned" if ending else f"abandoned: stopped, or no command for {ticket.idle_s:g} s"
        # Giving up is a failure, or it would be a way to drop bad episodes. Never starting is not.
        raise OutOfBudget(reason) if episode.calls else EpisodeError("agent-start", reason)

    def _instructions(self, episode: RunningEpisode) -> str:
        template = jinja2.Template(
            (Path(__file__).parents[1] / "agents/external/instructions.md").read_text(), trim_blocks=True
        )
        tools = [tool | {"parameters": json.dumps(tool["parameters"])} for tool in episode.tool_definitions()]
        return str(template.render(tools=tools, id=self._ticket.id))


def host(ticket: Ticket) -> tuple[str, bool]:
    """The last word to the agent, and whether it tells of an error."""
    try:
        plan = Plan(Experiment.model_validate(ticket.experiment | {"out": ticket.out}))
        job, task = plan.job(ticket.key), plan.tasks[ticket.key.task]
        episode = play(job, task, Relay(ticket), plan.experiment)
        add_to_study(ticket.out, episode, plan)
    except (BimodeError, SuiteError, Unavailable) as error:
        return str(error), True
    if episode.status != "done":
        return f"The episode has ended: {episode.reason}.", episode.status == "error"
    passed = sum(check.passed for check in episode.checks)
    return f"The episode has ended. {passed} of {len(episode.checks)} checks passed.", False


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _ticket, _result = Ticket.find(sys.argv[1]), int(sys.argv[2])
    os.set_inheritable(_result, False)
    os.write(_result, json.dumps(host(_ticket)).encode())
    _ticket.discard()
