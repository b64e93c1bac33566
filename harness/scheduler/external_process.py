"""The background process behind `bimode episode`. It plays one external model's episode, and stores it."""

import json
import os
import signal
import sys

from bimode.base.errors import BimodeError
from bimode.runtime.home import Unavailable

from ..agents import make_program
from ..agents.external.agents import ExternalAgent, ExternalProgram
from ..agents.external.handle import EpisodeHandle
from ..episode.play import play
from ..experiment import Experiment
from .external_folder import store_external_episode
from .schedule import Schedule


def play_and_store(handle: EpisodeHandle) -> tuple[str, bool]:
    """Play and store the episode, and return the final message for the model and whether it is an error."""
    try:
        schedule = Schedule(Experiment.model_validate(handle.experiment | {"out": handle.out}))
        job, task = schedule.job(handle.key), schedule.tasks[handle.key.task]
        program = make_program(job.player, schedule.experiment) if job.player.external else None
        episode = play(
            job,
            task,
            ExternalProgram(handle, program) if program else ExternalAgent(handle),
            schedule.experiment,
        )
        store_external_episode(handle.out, episode, schedule)
    except (BimodeError, Unavailable) as error:
        return str(error), True
    if episode.status != "done":
        return f"The episode has ended: {episode.reason}.", episode.status == "error"
    passed = sum(check.passed for check in episode.checks)
    return f"The episode has ended. {passed} of {len(episode.checks)} checks passed.", False


if __name__ == "__main__":
    _handle, _result = EpisodeHandle.find(sys.argv[1]), int(sys.argv[2])
    signal.signal(signal.SIGTERM, lambda *_: _handle.mark_abandoned())
    os.set_inheritable(_result, False)
    os.write(_result, json.dumps(play_and_store(_handle)).encode())
    _handle.discard()
