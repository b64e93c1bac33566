"""Find what would make a run fail or mislead, before anything is spent."""

from collections.abc import Iterator
from pathlib import Path

from bimode.base.errors import UsageError, how_to_install
from bimode.tasks import SetupError
from bimode.tasks.suites import can_pass_untouched, rehearse

from ..agents import make_agent
from ..agents.agent import Agent
from ..episode.browser import refuse_unplayable
from ..episode.judge import Judge
from ..episode.sandboxing import missing_sandbox
from ..errors import has_extra
from ..experiment import Experiment
from ..experiment.agents import Player
from ..record import Key
from ..terminal import join_first, note, plural
from .schedule import Schedule
from .start_page import login_problem, passes_untouched


class Preflight:
    """The checks that are made before a run starts.

    Creating one checks the settings and fills `problems`, without sending a request or running a suite's
    command. `unplayable` and `try_tasks` also set up the tasks, and `try_models` sends requests.
    """

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, experiment = schedule, schedule.experiment
        self.problems: list[str] = []
        self.agents: dict[tuple[str, str], Agent] = {}
        """The agent for each player and arm."""
        self._distinct: dict[str, Agent] = {}
        self._judge: Judge | None = None
        self._logins: dict[tuple[Path, str] | str, Key] = {}
        for key in {(key.player, key.arm): key for key in schedule.keys}.values():
            player = schedule.job(key).player
            if player.source == "replayed" and experiment.players[0].source != "replayed":
                raise UsageError(f"Arm {key.arm} cannot be replayed beside arms that are played. Use --from.")
            if problem := cannot_play(experiment, player, key.arm):
                self.problems.append(problem)
            if not experiment.ray and (problem := missing_sandbox(experiment, player)):
                self.problems.append(problem)  # On Ray each node finds this out before its first episode.
            try:
                agent = self._distinct.get(repr(player)) or make_agent(player, experiment)
            except UsageError as error:
                self.problems.append(str(error))
                continue
            self.agents[key.player, key.arm] = self._distinct[repr(player)] = agent
            if experiment.max_cost and not agent.has_known_cost():
                raise _uncapped(" ".join(filter(None, (player.agent, player.model))))
        try:
            self._judge = Judge(experiment) if experiment.judge else None
        except UsageError as error:
            self.problems.append(f"The judge: {error}")
        if experiment.max_cost and self._judge and not self._judge.has_known_cost():
            raise _uncapped(f"the judge {self._judge.model}")

    def destinations(self) -> list[str]:
        """Describe which key goes to which host, and which hosts the sandbox can reach."""
        lines = [agent.destination for agent in self._distinct.values() if agent.destination]
        hosts = {str(host) for agent in self._distinct.values() for host in agent.needs.hosts}
        hosts |= set(self._schedule.experiment.allow_host)
        if hosts and not self._schedule.experiment.no_sandbox:
            lines.append(f"On a local task, the sandbox reaches its site and {', '.join(sorted(hosts))}")
        return [*dict.fromkeys(lines), *([f"The judge {self._judge.destination}"] if self._judge else [])]

    def unplayable(self) -> Iterator[str]:
        """Yield a message for each task that cannot be set up, and for each arm that cannot play a task."""
        experiment = self._schedule.experiment
        scripted = any(player.source == "scripted" for player in experiment.players)
        for name, key in {key.task: key for key in reversed(self._schedule.keys)}.items():
            try:
                with rehearse(self._schedule.tasks[name], key.seed) as instance:
                    if instance.storage_state:
                        self._logins.setdefault((instance.storage_state, instance.start_url), key)
                    elif instance.login_code:
                        self._logins.setdefault(instance.login_code, key)
                    for arm in map(experiment.arm, experiment.arms):
                        try:
                            refuse_unplayable(arm.mode, instance)
                            if scripted and arm.mode.solution_kind not in instance.solutions:
                                raise SetupError(f"It has no scripted {arm.mode.solution_kind} solution.")
                        except SetupError as error:
                            yield f"Arm {arm.name} cannot play {name}. {error}"
            except SetupError as error:
                yield f"Task {name} cannot be set up. {error}"

    def try_tasks(self) -> None:
        """Set up each task, and test each saved login. Raises UsageError with all that is wrong."""
        problems = list(self.unplayable())
        if not problems:
            for key in self._logins.values():
                task = self._schedule.tasks[key.task]
                if problem := login_problem(task, key.seed, self._schedule.experiment):
                    problems.append(f"Task {key.task}: {problem}")
        if problems:
            raise UsageError("Nothing has been spent.\n  " + join_first(problems, "\n  "))

    def try_models(self) -> float:
        """Send a tiny request to the judge, and to each agent if there are several, and return the cost."""
        spent = 0.0
        if self._judge:
            spent += self._judge.probe() or 0
        # A single agent needs no probe: its first episode would fail just as early, at no cost.
        if len(self._distinct) > 1:
            spent += sum(agent.probe() or 0 for agent in self._distinct.values())
        if spent:
            note(f"Trying the models cost ${spent:.4f}, which is in no episode.")
        return spent


def cannot_play(experiment: Experiment, player: Player, arm: str) -> str:
    """Return why the player's agent cannot play the arm, or an empty string if it can."""
    lacking = experiment.lacks(player, arm)
    if lacking == "tty":
        return f"Arm {arm} needs a tty, and the {player.agent} agent has none. Give it the arm repl-tmux."
    if lacking == "tools":
        return (
            f"Arm {arm} is a set of tools, and the {player.agent} agent takes none by MCP. "
            "Play it with --agent llm, or with an agent that speaks MCP."
        )
    if player.kind.own_tools and experiment.arm(arm).mode.reached_by == "tools" and not has_extra("mcp"):
        return f"Arm {arm} needs the mcp extra for this agent. {how_to_install('mcp')}"
    return ""


def passing_untouched(schedule: Schedule) -> list[str]:
    """Return the tasks that pass, at their first seed, as soon as their start page is opened."""
    seeds = {key.task: key.seed for key in reversed(schedule.keys)}
    doubtful = [task for task in schedule.tasks.values() if can_pass_untouched(task)]
    if doubtful:
        note(f"Opening {plural(len(doubtful), 'task')} once, to find any that passes with no work.")
    return [task.name for task in doubtful if passes_untouched(task, seeds[task.name], schedule.experiment)]


def _uncapped(who: str) -> UsageError:
    return UsageError(
        f"--max-cost cannot be kept, because what {who} costs is not known. Give the model's price in the "
        'experiment file, under [prices."MODEL"]. A command that is passed a key must also report its usage. '
        "Or limit the run by its seeds and budgets."
    )
