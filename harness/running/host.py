"""The process that holds a relayed episode open. It plays it as a run would, and stores it."""

import json
import os
import signal
import sys

from bimode.runtime.home import Unavailable
from bimode.tasks import SuiteError

from ..agents import make_program
from ..agents.external.agents import Relay, RelayedProgram
from ..agents.external.ticket import Ticket
from ..episode.play import play
from ..errors import BimodeError
from ..experiment import Experiment
from .plan import Plan
from .study import add_to_study


def host(ticket: Ticket) -> tuple[str, bool]:
    """The last word to the agent, and whether it tells of an error."""
    try:
        plan = Plan(Experiment.model_validate(ticket.experiment | {"out": ticket.out}))
        job, task = plan.job(ticket.key), plan.tasks[ticket.key.task]
        program = make_program(job.player, plan.experiment) if job.player.external else None
        episode = play(
            job, task, RelayedProgram(ticket, program) if program else Relay(ticket), plan.experiment
        )
        add_to_study(ticket.out, episode, plan)
    except (BimodeError, SuiteError, Unavailable) as error:
        return str(error), True
    if episode.status != "done":
        return f"The episode has ended: {episode.reason}.", episode.status == "error"
    passed = sum(check.passed for check in episode.checks)
    return f"The episode has ended. {passed} of {len(episode.checks)} checks passed.", False


if __name__ == "__main__":
    _ticket, _result = Ticket.find(sys.argv[1]), int(sys.argv[2])
    signal.signal(signal.SIGTERM, lambda *_: _ticket.mark_abandoned())
    os.set_inheritable(_result, False)
    os.write(_result, json.dumps(host(_ticket)).encode())
    _ticket.discard()
