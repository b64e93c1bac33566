"""Made-up episodes for testing the analysis. No model played them."""

import numpy as np

from bimode.harness.analysis.loading import Run, make_table
from bimode.harness.record import Call, CheckResult, Episode, Manifest, Round, TokenSplit
from bimode.harness.storage.folder import RunFolder

TASKS = {"jobs": 6, "flights": 10, "shop": 14, "feed": 20}


def rows(effects=None, seeds=10, noise=0.2, rng=0, **fields):
    """Log-normal metrics. `effects` gives each arm's factor, and a pair shares its seed's difficulty."""
    random = np.random.default_rng(rng)
    made = []
    for task, size in TASKS.items():
        for seed in range(1, seeds + 1):
            difficulty = size * random.lognormal(0, 0.3)
            for arm, factor in (effects or {"repl": 1, "heredoc": 0.6}).items():
                effort = difficulty * factor * random.lognormal(0, noise)
                rounds = max(1, round(effort))
                row = {"task": task, "seed": seed, "repeat": 1, "arm": arm, "source": "live", "success": 1}
                row |= {"agent": "synthetic", "model": "made-up", "rounds": rounds, "tool_calls": rounds + 1}
                row |= {"tokens": round(effort * 3000), "token_source": "provider"}
                made.append(
                    row | {"cost_usd": round(effort / 100, 5), "time_s": round(effort * 4, 2)} | fields
                )
    return made


def run_of(records):
    return Run("synthetic", make_table(records))


def episode(row):
    code = "rows = await page.locator('tr').all()\nfor row in rows:\n    print(await row.inner_text())"
    call = Call(tool="shell", arguments={"command": code}, output="a row\n" * 3, think_s=2, duration_s=0.3)
    time, tokens = row["time_s"], row["tokens"]
    parts = {
        "calls": [call] * row["tool_calls"],
        "journal": [Round(code=code)] * row["rounds"],
        "checks": [CheckResult(name="the right answer", passed=bool(row["success"]))],
        "token_split": TokenSplit(brief=900, code=tokens // 20, tool_output=tokens // 5, resent=tokens // 2),
    }
    times = {"model_s": time * 0.7, "exec_s": time * 0.25, "wait_s": time * 0.05}
    return Episode(**(parts | times | {"brief": "Do the task.", "answer": "Done."} | row))


def write_run(path, records, **manifest):
    folder = RunFolder(path)
    episodes = [episode(row) for row in records]
    defaults = {"created": "2026-01-01T00:00:00Z", "plan": [made.key for made in episodes]}
    folder.write_manifest(Manifest(**(defaults | manifest)))
    for made in episodes:
        folder.write_episode(made)
    return path
