"""A run that plays two arms in stages, and stops as soon as the gate on one metric has an answer."""

from collections.abc import Iterator

from ..analysis.evidence import FEWEST_PAIRS
from ..analysis.matching import Match
from ..analysis.metric_gate import MetricGate, Rule, judge, judge_cut_short, looks
from ..analysis.metrics import show_value
from ..analysis.notes import flagged
from ..analysis.run import load_run
from ..errors import UsageError
from ..experiment import Experiment
from ..record import Manifest
from ..storage.files import write_atomically
from ..terminal import note, plural
from .plan import Pair, Plan
from .state import RunState


class GatePlan(Plan):
    """The experiment's two arms are the base and the new one, in that order."""

    def __init__(self, experiment: Experiment, rule: Rule) -> None:
        if len(experiment.arms) != 2:
            raise UsageError("--base-arm and --new-arm name the same arm. Define the new one in the file.")
        if len(experiment.players) > 1:
            raise UsageError("A gate has one player. To gate a change of model, give the new arm a `model`.")
        if experiment.players[0].source == "replayed":
            raise UsageError(
                "A gate needs an agent that plays. Set `agent` at the top of the experiment file."
            )
        super().__init__(experiment)
        if len(self.pairs) < FEWEST_PAIRS:
            raise UsageError(
                f"The experiment has {plural(len(self.pairs), 'pair')}, and a gate needs {FEWEST_PAIRS}. "
                "Give it more `seeds` or `repeats`; `bimode plan --gate` says how many."
            )
        self.rule, self._looks = rule, looks(len(self.pairs), len(self.tasks))
        self.gate: MetricGate | None = None
        """The outcome, once there is one."""

    def manifest(self) -> Manifest:
        return super().manifest().model_copy(update={"confounded": [], "gate": self.rule.model_dump()})

    def preview(self) -> Iterator[str]:
        yield f"The gate on {self.rule.metric} looks after {', '.join(map(str, self._looks))} pairs."
        yield from super().preview()

    def stages(self) -> Iterator[list[Pair]]:
        """A look reads its own pairs and no later ones, so a resumed gate decides as it did before."""
        start = 0
        for end, look in self._looks.items():
            yield self.pairs[start:end]
            ruling, start = judge(self._match(end), self.rule, look), end
            if ruling.is_final or not look.to_come:
                self.gate = MetricGate(outcome=ruling.outcome, rule=self.rule, rulings=[ruling])
                return
            note(f"After {plural(end, 'pair')}: not clear yet. {ruling.sentence}")

    def _match(self, pairs: int) -> Match:
        table = load_run(self.experiment.out, parse_every=None).table
        played = {(key.task, key.seed, key.repeat) for pair in self.pairs[:pairs] for key in pair}
        seeds = table["seed"].astype(object).where(table["seed"].notna(), None)
        table = table[[each in played for each in zip(table["task"], seeds, table["repeat"], strict=True)]]
        base, new = self.experiment.arms
        return Match(f"{new} against {base}", table[table["arm"] == base], table[table["arm"] == new])

    def conclude(self, state: RunState, capped: bool, again: str) -> int:
        """Write the report, gate.md and gate.json."""
        from ..report import write_report
        from ..report.gate import render_markdown

        gate, out = self.gate or self._cut_short(state, again), self.experiment.out
        if state.finished or state.errors:
            write_report(out, out)
        played = (
            f"It played {len(state.finished) + len(state.errors):,} of at most {len(self.keys):,} episodes"
        )
        spent = (
            f", for {'over ' * bool(state.spending.unpriced)}{show_value('cost_usd', state.spending.total)}"
        )
        gate.notes += [
            f"{played}{spent * bool(state.spending.total)}.",
            *flagged(load_run(out, parse_every=None)),
            *(f"{key.label} ended in an error: {why[:300]}" for key, why in list(state.errors.items())[:3]),
        ]
        write_atomically(out / "gate.json", gate.model_dump_json(indent=1) + "\n")
        write_atomically(out / "gate.md", render_markdown(gate))
        self.gate = gate
        return 0

    def _cut_short(self, state: RunState, again: str) -> MetricGate:
        ruling = judge_cut_short(self._match(len(self.pairs)), self.rule)
        why = f"The cost cap was reached. {again} and a higher --max-cost."
        if unpriced := state.spending.unpriced:
            ruling.broken, why = True, f"{unpriced.label} has no known cost. Leave out --max-cost to go on."
        return MetricGate(outcome=ruling.outcome, rule=self.rule, rulings=[ruling], notes=[why])
