"""Track what a run has spent, and predict whether more episodes fit under its cost cap."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..record import Episode, Event, Key


class Spending:
    """What a run has spent so far, and the mean cost of its episodes by player, task and arm."""

    def __init__(self) -> None:
        self.unpriced: Key | None = None
        """A live episode whose cost is unknown, if there has been one. A cost cap can then not be kept."""
        self.settled = 0.0
        self._running: dict[Key, float] = {}
        self._sums: dict[tuple[str, ...], float] = defaultdict(float)
        self._counts: Counter[tuple[str, ...]] = Counter()

    @property
    def total(self) -> float:
        """The cost of all finished, superseded and running episodes, including their grading."""
        return self.settled + sum(self._running.values())

    def note(self, key: Key, events: Sequence[Event]) -> None:
        paid = sum(usage["cost_usd"] or 0 for event in events for usage in event.get("requests", ()))
        self._running[key] = self._running.get(key, 0) + paid

    def note_grading(self, key: Key, spent: float) -> None:
        self._running[key] = spent

    def add(self, episode: Episode, times: int = 1) -> None:
        """Count a finished episode. `times=-1` takes it out again."""
        self._running.pop(episode.key, None)
        self.settled += times * _paid(episode)
        if episode.status == "error":
            return
        if episode.source == "live" and episode.cost_usd is None and (episode.calls or episode.answer):
            self.unpriced = episode.key
        if episode.judge_cost_usd is None and any(check.judged_by for check in episode.checks):
            self.unpriced = episode.key
        for group in _groups(episode.key):
            self._sums[group] += times * _paid(episode)
            self._counts[group] += times

    def allows(self, cap: float, block: Sequence[Key], committed: Sequence[Key]) -> bool:
        """Return whether `block` is expected to fit under the cap, on top of the `committed` episodes."""
        if self.unpriced or self.total >= cap:
            return False
        if not self._counts:  # With nothing to go by, risk one block and no more.
            return not committed
        expected = sum(max(self._mean(key), self._running.get(key, 0)) for key in (*committed, *block))
        return self.settled + expected <= cap

    def _mean(self, key: Key) -> float:
        group = next(group for group in _groups(key) if self._counts[group])
        return self._sums[group] / self._counts[group]


def _paid(episode: Episode) -> float:
    """Return the known part of an episode's cost.

    A request without a price does not hide the others' cost.
    """
    agent = episode.cost_usd or sum(usage.cost_usd or 0 for usage in episode.requests)
    return agent + (episode.judge_cost_usd or 0)


def _groups(key: Key) -> list[tuple[str, ...]]:
    """Return the groups of episodes that can predict this one's cost, most similar first."""
    return [(key.player, key.task, key.arm), (key.player, key.task), (key.player,), ()]
