"""Split every gap between the tools in axi's published logs, and print how much is left unexplained.

python -m tests.benchmarks.axi_causes CHECKOUT_OF_github.com/kunchenguid/axi
"""

import json
import math
import sys
import tempfile
from itertools import combinations
from pathlib import Path

from bimode.harness.analysis.causes import find_causes
from bimode.harness.analysis.effects import measure
from bimode.harness.analysis.loading import load_run
from bimode.harness.analysis.pairs import ArmEpisodes, pair_up
from bimode.harness.logs.importer import read_episodes
from bimode.harness.providers.prices import Prices
from bimode.harness.record import Key, Manifest
from bimode.harness.storage.folder import RunFolder


def imported(checkout, folder):
    folder.write_manifest(Manifest(created="2026-01-01T00:00:00Z"))
    for log in sorted(checkout.glob("bench-browser/published-results/*/*/*/agent_output.txt")):
        passed = json.loads(log.with_name("grade.json").read_text())["task_success"]
        for _, episode in read_episodes(
            [log], Key(log.parts[-3], None, 1, log.parts[-4]), Prices({}), passed
        ):
            folder.add_episode(episode)
    return load_run(folder.path, explain=True).table


def main(checkout):
    with tempfile.TemporaryDirectory() as path:
        table = imported(checkout, RunFolder(Path(path)))
    sides, shares = {arm: ArmEpisodes(episodes) for arm, episodes in table.groupby("arm")}, []
    for names in combinations(sides, 2):
        arm, baseline = map(sides.get, names)
        causes = find_causes(names, arm, baseline)
        for metric in ("tokens", "cost_usd"):
            effect = measure(metric, pair_up(arm, baseline, metric))
            gap, sizes = effect.arm_mean - effect.baseline_mean, [getattr(each, metric) for each in causes]
            assert math.isclose(sum(sizes), gap, rel_tol=1e-4)
            if effect.direction():
                shares.append(abs(sizes[-1] / gap))
    print(f"{len(table)} logs, {len(shares)} gaps beyond chance, at most {max(shares):.2%} unexplained.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
