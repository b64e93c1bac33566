"""Kill a paid run at random moments, and check that nothing is lost or bought twice.

The tests do this 3 times. `python -m tests.harness.scheduler.kills` does it 20 times.
"""

import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from bimode.harness.storage.folder import RunFolder
from tests.harness.scheduler.study import PRICE, kill_with_workers, new_study
from tests.runtime.processes import wait_until

JOBS = 2


def kill_repeatedly(study, kills, seeds):
    chance, kept, landed = random.Random(7), {}, 0
    words = ("paid.toml", "--seeds", f"1-{seeds}", "--jobs", JOBS)

    def take_stock():
        """A finished episode keeps its bytes, and the number of times that it has been bought."""
        bought = Counter(study.bought())
        now = {
            key: (RunFolder(study.out).episode_path(key).read_bytes(), bought[f"{key.seed} {key.arm}"])
            for key, episode in study.episodes().items()
            if episode.status != "error"
        }
        assert kept.items() <= now.items()
        kept.update(now)

    for number in range(kills):
        before, process = len(study.bought()), study.start(*words)
        # Most kills wait for a purchase, so that they fall among episodes however slow the machine is.
        if number % 4 != 3:
            wait_until(lambda p=process, n=before: p.poll() is not None or len(study.bought()) > n, 180)
        time.sleep(chance.uniform(0, 1.5))
        if process.poll() is None:
            (kill_with_workers if number % 2 else type(process).kill)(process)
        process.communicate(timeout=60)
        take_stock()
        landed += len(kept) < 2 * seeds
    study.run(*words)
    take_stock()

    assert sorted(kept) == sorted(RunFolder(study.out).manifest().plan) and len(kept) == 2 * seeds
    assert all(episode.success for episode in study.episodes().values())
    attempts, extra = study.attempts(), len(study.bought()) - len(kept)
    assert len(attempts) <= extra <= kills * JOBS
    assert all((each.error_kind, each.cost_usd) == ("interrupted", PRICE) for each in attempts)
    assert not study.partials()
    wait_until(lambda: not study.leftovers())
    return (
        f"{landed} of {kills} kills fell within the run. Each of {len(kept)} episodes finished once. "
        f"{extra} were cut short, and {len(attempts)} of those had reported a cost, which is on the books."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, new_study(Path(folder)) as made:
        print(kill_repeatedly(made, kills=20, seeds=25))
