"""What a run has spent, and whether one more pair fits under its cap."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..record import Episode, Key


def _paid(episode: Episode) -> float:
    """As much as is known: one request with no price does not hide the others."""
    agent = episode.cost_usd or sum(usage.cost_usd or 0 for usage in episode.requests)
    return agent + (episode.judge_cost_usd or 0)


class Spending:
    def __init__(self) -> None:
        self.unpriced: Key | None = None
        """A live episode whose cost is not known, if there was one."""
        self._settled = 0.0
        self._running: dict[Key, float] = {}
        self._sums: dict[tuple[str, ...], float] = defaultdict(float)
        self._counts: Counter[tuple[str, ...]] = Counter()

    @property
    def total(self) -> float:
        """Of finished, superseded and running episodes, with what judging them cost."""
        return self._settled + sum(self._running.values())

    def note(self, partial: Episode) -> None:
        self._running[partial.key] = _paid(partial)

    def add(self, episode: Episode) -> None:
        self._running.pop(episode.key, None)
        self._settled += _paid(episode)
        if episode.status == "error":
            return
        if episode.source == "live" and episode.cost_usd is None and (episode.calls or episode.answer):
            self.unpriced = episode.key
        if episode.judge_cost_usd is None and any(check.judged_by for check in episode.checks):
            self.unpriced = episode.key
        for group in _groups(episode.key):
            self._sums[group] += _paid(episode)
            self._counts[group] += 1

    def allows(self, cap: float, pair: Sequence[Key], committed: Sequence[Key]) -> bool:
        """Whether `pair` is expected to fit, beside the episodes of the pairs that have been started."""
        if self.unpriced or self.total >= cap:
            return False
        if not self._counts:  # With nothing to go by, risk one pair and no more.
            return not committed
        expected = sum(max(self._mean(key), self._running.get(key, 0)) for key in (*committed, *pair))
        return self._settled + expected <= cap

    def _mean(self, key: Key) -> float:
        group = next(group for group in _groups(key) if self._counts[group])
        return self._sums[group] / self._counts[group]


def _groups(key: Key) -> list[tuple[str, ...]]:
    """The episodes that are most like this one come first."""
    return [(key.player, key.task, key.arm), (key.player, key.task), (key.player,), ()]
