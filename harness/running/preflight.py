"""Find what would make a run fail or mislead, before anything is spent."""

from collections.abc import Iterator
from pathlib import Path

from bimode.tasks import SetupError
from bimode.tasks.suites import can_pass_untouched, rehearse

from ..agents import make_agent
from ..episode.access import missing_sandbox
from ..episode.browser import refuse_unplayable
from ..episode.judge import Judge
from ..episode.running import Agent
from ..episode.trial import login_problem, passes_untouched
from ..errors import UsageError, has_extra
from ..experiment import Experiment
from ..experiment.settings import Player
from ..record import Key
from ..terminal import note, plural, some
from .plan import Plan


class Preflight:
    """Making one needs no request, and runs none of a suite's commands. Its trials do."""

    def __init__(self, plan: Plan) -> None:
        self._plan, experiment = plan, plan.experiment
        self.problems: list[str] = []
        self.agents: dict[tuple[str, str], Agent] = {}
        """By player and arm."""
        self._distinct: dict[str, Agent] = {}
        self._judge: Judge | None = None
        self._logins: dict[tuple[Path, str] | str, Key] = {}
        for key in {(key.player, key.arm): key for key in plan.keys}.values():
            player = plan.job(key).player
            if player.source == "replayed" != experiment.players[0].source:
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
        """Which key goes to which host, and which hosts are open."""
        lines = [agent.destination for agent in self._distinct.values() if agent.destination]
        hosts = {str(host) for agent in self._distinct.values() for host in agent.needs.hosts}
        hosts |= set(self._plan.experiment.allow_host)
        if hosts and not self._plan.experiment.no_sandbox:
            lines.append(f"On a local task, the sandbox reaches its site and {', '.join(sorted(hosts))}")
        return [*dict.fromkeys(lines), *([f"The judge {self._judge.destination}"] if self._judge else [])]

    def unplayable(self) -> Iterator[str]:
        """Why a task cannot be set up, or an arm cannot play it."""
        experiment = self._plan.experiment
        scripted = any(player.source == "scripted" for player in experiment.players)
        for name, key in {key.task: key for key in reversed(self._plan.keys)}.items():
            try:
                with rehearse(self._plan.tasks[name], key.seed) as instance:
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
        """Before a paid run: set each task up, and open each saved login's start page."""
        problems = list(self.unplayable())
        for key in () if problems else self._logins.values():
            if problem := login_problem(self._plan.tasks[key.task], key.seed, self._plan.experiment):
                problems.append(f"Task {key.task}: {problem}")
        if problems:
            raise UsageError("Nothing has been spent.\n  " + some(problems, "\n  "))

    def try_models(self) -> float:
        """Ask each model for a word. Returns what that cost."""
        # With one agent, its first episode's first request is as good a trial, and fails for nothing.
        agents = self._distinct.values() if len(self._distinct) > 1 else ()
        spent = (self._judge and self._judge.try_out()) or 0.0
        spent += sum(agent.try_out() or 0 for agent in agents)
        if spent:
            note(f"Trying the models cost ${spent:.4f}, which is in no episode.")
        return spent


def cannot_play(experiment: Experiment, player: Player, arm: str) -> str:
    """Why the player's agent cannot play the arm, or nothing."""
    lacking = experiment.lacks(player, arm)
    if lacking == "tty":
        return f"Arm {arm} needs a tty, and the {player.agent} agent has none. Give it the arm repl-tmux."
    if lacking == "tools":
        return (
            f"Arm {arm} is a set of tools, and the {player.agent} agent takes none by MCP. "
            "Play it with --agent llm, or with an agent that speaks MCP."
        )
    if player.kind.own_tools and experiment.arm(arm).mode.reached_by == "tools" and not has_extra("mcp"):
        return (
            f"Arm {arm} needs the mcp extra for this agent. In bimode's checkout, run: pip install '.[mcp]'"
        )
    return ""


def passing_untouched(plan: Plan) -> list[str]:
    """The tasks that pass, at their first seed, when the start page is only opened."""
    seeds = {key.task: key.seed for key in reversed(plan.keys)}
    doubtful = [task for task in plan.tasks.values() if can_pass_untouched(task)]
    if doubtful:
        note(f"Opening {plural(len(doubtful), 'task')} once, to find any that passes with no work.")
    return [task.name for task in doubtful if passes_untouched(task, seeds[task.name], plan.experiment)]


def _uncapped(who: str) -> UsageError:
    return UsageError(
        f"--max-cost cannot be kept, because what {who} costs is not known. Give the model's price in the "
        'experiment file, under [prices."MODEL"]. A command that is passed a key must also report its usage. '
        "Or limit the run by its seeds and budgets."
    )
