"""Every bundled arm plays a core task, and users define their own."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from bimode.base.errors import UsageError
from bimode.harness.experiment import Experiment
from bimode.harness.experiment.agents import Player
from bimode.harness.record import Key
from bimode.modes.products import PRODUCTS
from bimode.modes.registry import MODES
from bimode.modes.tools import timed
from bimode.tasks import Check
from bimode.tasks.suites import load_suite, select
from tests.harness.agents.playing import run_episode
from tests.programs import needs


def core(name):
    return select(load_suite("core", None), [name])[0]


def scripted(arm, task, **own_arms):
    return run_episode({"agent": "reference"}, arm, task, own_arms=own_arms)


def passed(arm, task="mortgage"):
    episode = scripted(arm, core(task))
    assert episode.success == 1, [episode.reason, *(call.output for call in episode.calls)]
    return episode


REWORDED = {"heredoc-batched", "heredoc-stepwise", "repl-batched", "repl-timer-stepwise"}


class Altered:
    """A core task with parts of its instance replaced."""

    name, needs_network = "mortgage", False

    def __init__(self, **changes):
        self._changes = changes

    @contextmanager
    def setup(self, seed):
        with core(self.name).setup(seed) as instance:
            yield replace(instance, **self._changes)


@pytest.mark.parametrize("arm", sorted(REWORDED))
def test_a_reworded_arm_differs_from_its_parent_only_in_its_brief(arm):
    mode, parent = MODES[arm], MODES[arm.rpartition("-")[0]]
    assert replace(mode, instructions=parent.instructions) == parent
    assert mode.instructions in mode.brief("A task.") != parent.brief("A task.")


@pytest.mark.parametrize("arm", sorted(set(MODES) - REWORDED - {"commands", "repl-timer"}))
@pytest.mark.slow
def test_a_code_arm_passes_a_core_task(arm):
    episode = passed(arm)
    assert [each.language for each in episode.journal] == [MODES[arm].language] * 3


@pytest.mark.parametrize("task", ["timeline", "job-application", "mortgage", "flight"])
@pytest.mark.slow
def test_commands_pass_every_core_task_and_each_is_a_round(task):
    episode = passed("commands", task)
    assert episode.journal[0].code.startswith("open ")
    assert episode.rounds > 10 > episode.tool_calls


@pytest.mark.slow
def test_the_timer_passes_a_core_task_and_its_waiting_is_counted(monkeypatch):
    monkeypatch.setattr(timed, "START_S", 1.5)
    monkeypatch.setattr(timed, "POLL_S", 0.5)
    episode = passed("repl-timer")
    assert episode.wait_s >= 1.5 and episode.rounds == 3
    assert "open_or_reuse_tab" in "".join(call.output for call in episode.calls)


@pytest.mark.parametrize("arm", [pytest.param(name, marks=needs(name)) for name in PRODUCTS])
@pytest.mark.slow
def test_a_product_passes_a_core_task_with_its_rounds_unknown(arm):
    episode = passed(arm)
    assert (episode.rounds, episode.exec_s, episode.flags) == (None, None, [])
    assert any("/homes/" in page.url for page in episode.pages) and episode.screenshot and episode.tool_s
    assert Experiment().arm(arm).confounded


@pytest.mark.slow
def test_only_the_stateful_heredoc_keeps_variables():
    task = Altered(solutions={"python": ["x = 41", "x + 1"]})
    assert scripted("heredoc-stateful", task).answer == "42"
    assert "NameError" in scripted("heredoc", task).calls[1].output


@pytest.mark.slow
def test_an_own_product_is_played_unless_the_checks_need_its_pages(tmp_path):
    (tmp_path / "manual.md").write_text("Say things.")
    mine = {"product": {"executable": "sh", "manual": str(tmp_path / "manual.md"), "env": {"WORD": "hi"}}}
    solutions = {"sh": ["bimode-browser url", "echo $WORD"]}
    episode = scripted("mine", Altered(solutions=solutions), mine=mine)
    assert (episode.answer, episode.rounds, episode.tool_calls) == ("hi", None, 2)
    assert "Refused" in episode.calls[0].output and "Say things." in episode.brief

    task = Altered(solutions=solutions, check=lambda outcome: [Check("page", any(outcome.pages))])
    episode = scripted("mine", task, mine=mine)
    assert (episode.status, episode.calls) == ("error", []) and "cannot be read" in episode.reason


def test_own_arms_inherit_and_change_what_they_name():
    experiment = Experiment(
        players=[Player(agent="llm", model="big")],
        own_arms={
            "slow": {"parent": "repl", "waiting": "timer", "language": "javascript"},
            "terse": {"parent": "slow", "instructions": "Print little.", "model": "small"},
            "bare": {"parent": "commands", "brief": "Do: {{ task }}\n{% include 'usage.md' %}"},
        },
    )
    slow, terse, bare = (experiment.arm(name) for name in experiment.own_arms)
    assert slow.mode == replace(MODES["repl-js"], waiting="timer") and not slow.confounded
    assert terse.mode == replace(slow.mode, instructions="Print little.") and terse.confounded
    assert experiment.job(Key("t", 1, 1, "terse")).player == Player(agent="llm", model="small")
    assert bare.mode.brief("{{ it }}").startswith("Do: {{ it }}\n## How to submit commands")


@pytest.mark.parametrize(
    ("own_arms", "cause"),
    [
        ({}, "no arm 'a'. Choose from heredoc"),
        ({"a": {}}, "either a parent or a product"),
        ({"a": {"parent": "b"}, "b": {"parent": "a"}}, "a -> b -> a"),
        ({"a": {"parent": "repl"}, "repl": {"parent": "heredoc"}}, "bundled arm"),
        ({"a": {"parent": "heredoc", "waiting": "timer"}}, "sets waiting"),
        ({"a": {"parent": "commands", "language": "javascript"}}, "sets language"),
        ({"a": {"parent": "repl-tmux", "waiting": "timer"}}, "sets waiting"),
        ({"a": {"mcp": {"command": "absent-server", "install": "get it"}}}, "`get it`"),
        ({"a": {"parent": "repl", "brief": "Go."}}, "leaves out the task"),
        ({"a": {"parent": "repl", "brief": "{{ tusk }}"}}, "'tusk' is undefined"),
        ({"a": {"product": {"executable": "absent-tool", "manual": "m", "install": "get it"}}}, "`get it`"),
    ],
)
def test_an_arm_that_cannot_be_played_is_refused_with_the_cause(own_arms, cause):
    with pytest.raises(UsageError, match=cause):
        Experiment(own_arms=own_arms).arm("a")
