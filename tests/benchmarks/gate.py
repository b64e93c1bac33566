"""How often the gate fails and passes, on real runs and in simulation. See docs/ci.md.

python -m tests.benchmarks.gate AXI_BROWSER_RUNS.csv [--draws N]

The file is the one that github.com/kunchenguid/axi publishes. Every draw goes through the gate's own code.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from bimode.harness.analysis.loading import load_run, make_table
from bimode.harness.gate.matching import Match
from bimode.harness.gate.result import Gate
from bimode.harness.gate.rule import apply_rule
from bimode.harness.gate.settings import Look, Rule
from bimode.harness.gate.stages import looks
from bimode.harness.metrics import TOKENS
from bimode.harness.spreadsheet.dialect import Dialect

WORKFLOW = Rule(metric="tokens", min_success=0.9)
"""As examples/ci/gate.sh has it. There, a gate that only lacks pairs is green too."""
NOISE = 0.25
"""Of a made-up episode's log tokens."""
_COLUMNS = ["task", "seed", "repeat", "replay_of", "source", "arm", "player", "flags", "status"]
_COLUMNS += ["token_source", *TOKENS, "success"]


@cache
def published(path, arm):
    table = load_run(path, dialect=Dialect.from_flags(["arm=condition", "repeat=run"])).table
    return table.loc[table["arm"] == arm, _COLUMNS].sort_values(["task", "repeat"])


def resample(path, arm, random, *, factor=1.0, one_task=1.0):
    """For each of the 16 tasks, two different runs of one arm face each other: 32 episodes."""
    runs = published(path, arm)
    order = np.array([random.permutation(rows) for rows in runs.groupby("task").indices.values()])
    base, new = (runs.iloc[order[:, side]].assign(repeat=1, source="live") for side in (0, 1))
    factors = np.full(len(new), factor)
    factors[random.integers(len(new))] *= one_task
    return Match("new", base, new.assign(tokens=new["tokens"] * factors, arm="new"))


@cache
def _blank(pairs):
    rows = ({"task": f"task-{at % 4}", "seed": at // 4, "repeat": 1, "source": "live"} for at in range(pairs))
    return make_table(rows)[_COLUMNS].sort_values(["seed", "task"], ignore_index=True)


def made_up(pairs, random, *, factor=1.0, base_success=1.0, success=1.0, failure_costs=1.0):
    """Four tasks, in the order of play."""
    blank = _blank(pairs)
    difficulty = np.resize([1, 2, 3, 5], pairs) * random.lognormal(9, 0.3, pairs)
    base, new = difficulty * random.lognormal(0, NOISE, (2, pairs))
    sides = []
    for tokens, chance in ((base, base_success), (new * factor, success)):
        solved = random.random(pairs) < chance
        sides.append(blank.assign(tokens=tokens * np.where(solved, 1, failure_costs), success=1.0 * solved))
    return Match("new", *sides)


def fixed(match, rule):
    return apply_rule(match, rule, Look())


def staged(match, rule):
    for end, look in looks(len(match.base), 4).items():
        verdict = apply_rule(Match(match.name, match.base[:end], match.new[:end]), rule, look)
        if verdict.is_final:
            break
    return verdict


def rates(draw, set_verdicts, rule, draws):
    """The share of each outcome, how often --allow-inconclusive is green, and the mean number of episodes."""
    random = np.random.default_rng(0)
    gates = [Gate(rule=rule, verdicts=[set_verdicts(draw(random), rule)]) for _ in range(draws)]
    shares = Counter(gate.outcome for gate in gates)
    return {name: shares[name] / draws for name in ("regression", "pass", "cannot tell")} | {
        "green": np.mean([gate.outcome == "pass" or gate.only_lacks_pairs for gate in gates]),
        "episodes": np.mean([gate.verdicts[0].episodes for gate in gates]),
    }


def cases(path):
    changes = {"no change": {}, "+30%": {"factor": 1.3}, "one task x8": {"one_task": 8}}
    for arm in ("agent-browser", "chrome-devtools-mcp"):
        for name, change in changes.items():
            yield f"{arm}, {name}", partial(resample, path, arm, **change), fixed, Rule()
    for name, share in (("as costly", 1), ("at a fifth of the tokens", 0.2)):
        draw = partial(made_up, 20, success=0.7, failure_costs=share)
        yield f"success 100% to 70%, failures {name}, workflow", draw, staged, WORKFLOW
    yield "no change, workflow", partial(made_up, 20), staged, WORKFLOW
    yield "+30%, workflow", partial(made_up, 20, factor=1.3), staged, WORKFLOW
    flaky = partial(made_up, 20, base_success=0.9, success=0.9)
    yield "no change, both 90% successful, no minimum", flaky, staged, Rule()
    for name, factor in (("no change", 1), ("+20%", 1.2), ("+30%", 1.3)):
        yield f"staged up to 64, {name}", partial(made_up, 32, factor=factor), staged, Rule()
        yield f"fixed at 60, {name}", partial(made_up, 30, factor=factor), fixed, Rule()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--draws", type=int, default=1000)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(2) as pool:
        found = {name: pool.submit(rates, *case, arguments.draws) for name, *case in cases(arguments.runs)}
        print(pd.DataFrame({name: each.result() for name, each in found.items()}).T.round(3).to_string())


if __name__ == "__main__":
    main()
