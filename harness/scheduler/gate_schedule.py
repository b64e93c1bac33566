"""The schedule of `bimode gate`: play two arms in stages, and stop as soon as the rule has an answer."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from bimode.base.errors import UsageError

from ..analysis.loading import load_run
from ..analysis.pairs import PairId, pair_id, pair_ids
from ..experiment import Experiment
from ..gate.compare import notes_on
from ..gate.explanation import explain
from ..gate.matching import Match
from ..gate.result import Gate
from ..gate.rule import apply_rule
from ..gate.settings import MIN_PAIRS_TO_PASS, Rule
from ..gate.stages import looks
from ..gate.text import render_markdown
from ..record import Manifest
from ..report.numbers import show_value
from ..report.writing import write_report
from ..storage.files import write_atomically
from ..terminal import note, plural
from .schedule import Block, Schedule
from .state import RunState

USUAL_PAIRS = 20
"""Roughly the pairs that an agent needs to pass, if its episodes vary as much as published ones do."""


class GateSchedule(Schedule):
    """A schedule that is played in stages, with the gate's rule applied after each.

    The experiment must have two arms: first the base, and then the new one.
    """

    def __init__(self, experiment: Experiment, rule: Rule) -> None:
        if len(experiment.arms) != 2:
            raise UsageError("--base-arm and --new-arm name the same arm. Define the new one in the file.")
        if len(experiment.players) > 1:
            raise UsageError("A gate has one player. To gate a change of model, give the new arm a `model`.")
        if experiment.players[0].source == "replayed":
            raise UsageError(
                "A gate needs an agent that plays. Set `agent` at the top of the experiment file."
            )
        self.rule = rule
        self.gate: Gate | None = None
        """The result, once there is one."""
        super().__init__(experiment)

    def _arrange(self, blocks: list[Block]) -> None:
        self._pairs: dict[tuple[str, PairId], list[Block]] = defaultdict(list)
        for block in blocks:
            self._pairs[block[0].task, pair_id(block[0].seed, block[0].repeat)].append(block)
        if len(self._pairs) < MIN_PAIRS_TO_PASS:
            raise UsageError(
                f"The experiment has {plural(len(self._pairs), 'pair')}, and a gate needs "
                f"{MIN_PAIRS_TO_PASS} to pass. {self._how_to_get_pairs()} "
                "`bimode plan --gate` says how many your agent needs."
            )
        # A stage takes whole pairs, so a seed's repeats are played together.
        super()._arrange([block for repeats in self._pairs.values() for block in repeats])
        self._looks = looks(len(self._pairs), len(self.tasks))
        self._stage_end = min(self._looks)

    def _how_to_get_pairs(self) -> str:
        if seeded := sum(task.seeded for task in self.tasks.values()):
            advice = f'Try seeds = "1-{math.ceil(USUAL_PAIRS / seeded)}"'
            if self.experiment.repeats > 1:
                return f"The repeats of a seed count as one pair. {advice} and repeats = 1."
            return f"{advice}."
        return f"Each repeat of a task is a pair. Try repeats = {math.ceil(USUAL_PAIRS / len(self.tasks))}."

    def manifest(self) -> Manifest:
        return super().manifest().model_copy(update={"confounded": [], "gate": self.rule.model_dump()})

    def preview(self) -> Iterator[str]:
        sizes = ", ".join(map(str, self._looks))
        yield f"The gate on {self.rule.metric} applies its rule after {sizes} pairs."
        yield from super().preview()

    def stages(self) -> Iterator[list[Block]]:
        """Yield the blocks of each stage, apply the rule once they are played, and stop at a final verdict.

        The rule ignores the pairs of later stages, so a resumed gate decides as it did before.
        """
        start, pairs = 0, list(self._pairs.values())
        for end, look in self._looks.items():
            self._stage_end = end
            yield [block for blocks in pairs[start:end] for block in blocks]
            verdict, start = apply_rule(self._match(), self.rule, look), end
            if verdict.is_final or not look.to_come:
                self.gate = Gate(rule=self.rule, verdicts=[verdict])
                return
            note(f"After {plural(end, 'pair')}: not clear yet. {verdict.sentence}")

    def _match(self) -> Match:
        """Return the episodes of this stage and the earlier ones."""
        table = load_run(self.experiment.out, explain=True).table
        wanted = set(list(self._pairs)[: self._stage_end])
        table = table.loc[[pair in wanted for pair in pair_ids(table)]]
        base, new = self.experiment.arms
        return Match(f"{new} against {base}", table[table["arm"] == base], table[table["arm"] == new])

    def conclude(self, state: RunState, capped: bool, again: str) -> int:
        if not self.gate:
            why = f"The cost cap stopped the gate before it could pass. {again} and a higher --max-cost."
            if unpriced := state.spending.unpriced:
                why = f"{unpriced.label} has no known cost. Leave out --max-cost to go on."
            look = self._looks[self._stage_end]._replace(to_come=0, cut_short=True)
            self.gate = Gate(
                rule=self.rule, verdicts=[apply_rule(self._match(), self.rule, look)], faults=[why]
            )
        self._write(self.gate, state)
        return 0

    def conclude_stopped(self, cause: str) -> None:
        """Write the result of a run that failed, so that a pull request shows the cause."""
        self.gate = Gate(rule=self.rule, faults=[cause])
        state = RunState(self.experiment.out)
        if state.folder.exists():
            state.read()
            self._write(self.gate, state)

    def _write(self, gate: Gate, state: RunState) -> None:
        """Write the report, gate.md and gate.json."""
        out, spending = self.experiment.out, state.spending
        if state.finished or state.errors:
            write_report(out, out)
        for verdict in gate.verdicts:
            explain(verdict, self._match(), (out, out), (Path(), Path()))  # gate.md stands beside the report.
        played = (
            f"It played {len(state.finished) + len(state.errors):,} of at most {len(self.keys):,} episodes"
        )
        if spending.total:
            played += f", for {'over ' if spending.unpriced else ''}{show_value('cost_usd', spending.total)}"
        gate.notes += [
            f"{played}.",
            *notes_on(load_run(out)),
            *(f"{key.label} ended in an error: {why[-300:]}" for key, why in list(state.errors.items())[:3]),
        ]
        write_atomically(out / "gate.json", gate.model_dump_json(indent=1) + "\n")
        write_atomically(out / "gate.md", render_markdown(gate))
