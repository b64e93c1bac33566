"""The state of a run: what is finished, what was spent, and what a crash left behind.

A key has a partial file only while it has no episode file. So a partial file beside an episode file is
one that a crash kept from being deleted, and every attempt is counted once.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ..episode.counting import count
from ..errors import BimodeError, UsageError
from ..experiment import SANDBOX_KEYS
from ..record import Episode, ErrorKind, Event, Key, Manifest
from ..storage.folder import RunFolder
from ..storage.manifest import changed_hashes, changed_settings, record_access
from ..storage.redaction import Placeholders
from ..terminal import note, some
from .added_prices import AddedPrices


class RunState:
    """Keeps counts and keys, never transcripts."""

    def __init__(self, path: Path) -> None:
        self.folder = RunFolder(path)
        self.spending = Spending()
        self.finished: set[Key] = set()
        self.errors: dict[Key, str] = {}
        self.ungraded: dict[Key, str] = {}
        """Finished episodes that a judge has yet to grade, and why."""
        self.cut_by_the_cap: set[Key] = set()
        """Those of the errors that only wait for a higher cap."""
        self.failed = 0
        self._added_prices = AddedPrices({}, {})

    def _has_played(self) -> bool:
        """Until then the experiment may change, as after a mistyped model's name."""
        return self.folder.exists() and any(self.folder.path.glob("*/*.json*"))

    def tasks_left_out(self) -> list[str]:
        """By the run that this one resumes."""
        return self.folder.manifest().left_out if self._has_played() else []

    def earlier(self, manifest: Manifest) -> Manifest | None:
        """The manifest of the run that this one resumes. Refuses a folder that holds anything else."""
        path = self.folder.path
        if not self.folder.exists():
            self.folder.refuse_to_overwrite()
            return None
        before = self.folder.manifest()
        if not self._has_played():
            return None
        if not before.plan:
            raise UsageError(f"{path} holds imported or relayed episodes, not a plan. Choose another --out.")
        before.config = Placeholders().redact_config(before.config)  # The first release redacted less.
        settings = changed_settings(_with_additions(before.config, manifest.config), manifest.config)
        settings = chain(settings, changed_settings(before.gate, manifest.gate, "gate"))
        differences = [f"{place} was {_shown(was)}, and is now {_shown(now)}" for place, was, now in settings]
        differences += changed_hashes(before, manifest)
        if not differences and (odd := {key.task for key in set(before.plan) ^ set(manifest.plan)}):
            differences = [f"the suite or the recordings now give other episodes of: {some(sorted(odd))}"]
        if differences:
            lines = "".join(f"\n  {line}" for line in differences[:20])
            raise UsageError(
                f"{path} holds a different experiment:{lines}\n"
                "Restore that to resume it, or choose another --out."
            )
        return before

    def read(self) -> None:
        """Take stock of the folder without changing it."""
        for episode in self.folder.episodes(note):
            self._enter(episode)
        for attempt in self.folder.superseded(note):
            self.spending.add(attempt)

    def open(self, manifest: Manifest) -> None:
        """Begin or resume. The caller holds the folder's locks."""
        if before := self.earlier(manifest):
            for name, now in manifest.versions.items():
                if (was := before.versions.get(name, now)) != now:
                    note(f"The run was begun with {name} {was}, and goes on with {now}.")
            self._added_prices = AddedPrices(before.config, manifest.config)
            if self._added_prices:
                self.folder.rewrite_episodes(self._added_prices.reprice)
            record_access(before, manifest)
            before.config |= {key: manifest.config.get(key) for key in ("judge", "prices")}
            manifest = before.model_copy(update={"jobs": max(before.jobs, manifest.jobs)})
        for draft in self.folder.path.glob("*/.*.json.*.tmp"):
            draft.unlink()
        for whole in self.folder.path.glob("partial/*.json"):  # As the first release named them.
            whole.rename(whole.with_suffix(".jsonl"))
        self.folder.write_manifest(manifest)
        self.read()
        for key in manifest.plan:
            if key not in self.finished and key not in self.errors:
                self._recover(key)
            self.folder.partial_path(key).unlink(missing_ok=True)

    def _recover(self, key: Key) -> None:
        if (path := self.folder.episode_path(key)).exists():
            aside = path.rename(path.with_suffix(f".{path.stat().st_mtime_ns}.damaged"))
            note(f"{path} is kept as {aside.name}, and its episode is played again.")
        self.abandon(key, "interrupted", "The run was killed during this episode.")

    def _enter(self, episode: Episode) -> None:
        self.spending.add(episode)
        if episode.status == "error":
            self.errors[episode.key] = episode.reason
            if episode.error_kind == "cost-cap":
                self.cut_by_the_cap.add(episode.key)
        else:
            self.finished.add(episode.key)
            self.failed += episode.success == 0
            if episode.ungraded:
                self.ungraded[episode.key] = episode.ungraded.reason

    def begin(self, key: Key) -> None:
        if key in self.errors:
            try:
                self.folder.supersede(key)
            except OSError as error:
                raise BimodeError(
                    f"Cannot write in {self.folder.path}: {error.strerror}. Earlier files are intact."
                ) from error
            del self.errors[key]
            self.cut_by_the_cap.discard(key)

    def step(self, key: Key, events: Sequence[Event]) -> None:
        self.folder.append_events(key, events)
        self.spending.note(key, events)

    def finish(self, episode: Episode) -> None:
        before = self.folder.episode(episode.key) if episode.key in self.ungraded else None
        self.folder.write_episode(episode)
        if before:  # The judge has been at it.
            del self.ungraded[before.key]
            self.failed -= before.success == 0
            self.spending.add(before, times=-1)
        self._enter(episode)
        self.folder.partial_path(episode.key).unlink(missing_ok=True)

    def abandon(self, key: Key, kind: ErrorKind, reason: str, blank: Episode | None = None) -> Episode | None:
        """Store an unfinished episode as an error, with its cost. `blank` stands in if it took no step."""
        if key in self.finished:  # Only its grading was cut short.
            return None
        try:
            episode = self.folder.partial(key) or blank
        except UsageError as error:
            episode = blank
            note(f"{error}\nWhat that attempt cost is not counted.")
        if episode:
            episode.status, episode.error_kind, episode.reason = "error", kind, reason
            self._added_prices.reprice(episode)
            count(episode, journalled=False)
            self.finish(episode)
        return episode


def _with_additions(before: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """The earlier settings, with what a resume may change or add: none of it alters a stored decision."""
    return before | {
        **{key: now.get(key) for key in SANDBOX_KEYS},
        "judge": before.get("judge") or now.get("judge"),
        "prices": now.get("prices", {}) | before.get("prices", {}),
    }


def _shown(value: object) -> str:
    text = "not set" if value in (None, []) else repr(value)
    return text if len(text) <= 200 else f"{text[:100]} ... {text[-100:]}"


def _paid(episode: Episode) -> float:
    """As much as is known: one request with no price does not hide the others."""
    agent = episode.cost_usd or sum(usage.cost_usd or 0 for usage in episode.requests)
    return agent + (episode.judge_cost_usd or 0)


class Spending:
    """What a run has spent, and whether one more block fits under its cap."""

    def __init__(self) -> None:
        self.unpriced: Key | None = None
        """A live episode whose cost is not known, if there was one."""
        self.settled = 0.0
        self._running: dict[Key, float] = {}
        self._sums: dict[tuple[str, ...], float] = defaultdict(float)
        self._counts: Counter[tuple[str, ...]] = Counter()

    @property
    def total(self) -> float:
        """Of finished, superseded and running episodes, with what judging them cost."""
        return self.settled + sum(self._running.values())

    def note(self, key: Key, events: Sequence[Event]) -> None:
        paid = sum(usage["cost_usd"] or 0 for event in events for usage in event.get("requests", ()))
        self._running[key] = self._running.get(key, 0) + paid

    def note_grading(self, key: Key, spent: float) -> None:
        self._running[key] = spent

    def add(self, episode: Episode, times: int = 1) -> None:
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
        """Whether `block` is expected to fit, beside the episodes of the blocks that have been started."""
        if self.unpriced or self.total >= cap:
            return False
        if not self._counts:  # With nothing to go by, risk one block and no more.
            return not committed
        expected = sum(max(self._mean(key), self._running.get(key, 0)) for key in (*committed, *block))
        return self.settled + expected <= cap

    def _mean(self, key: Key) -> float:
        group = next(group for group in _groups(key) if self._counts[group])
        return self._sums[group] / self._counts[group]


def _groups(key: Key) -> list[tuple[str, ...]]:
    """The episodes that are most like this one come first."""
    return [(key.player, key.task, key.arm), (key.player, key.task), (key.player,), ()]
