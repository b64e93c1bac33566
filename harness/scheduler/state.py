"""The state of a run folder: which episodes are finished, and what a crash left behind.

An episode has a partial file only while it has no episode file. If both exist, a crash came before the
partial file was deleted, and it is ignored. So every attempt is counted exactly once.
"""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from bimode.base.errors import BimodeError, UsageError

from ..episode.counting import count
from ..experiment import SANDBOX_KEYS
from ..record import Episode, ErrorKind, Event, Key, Manifest
from ..storage.folder import RunFolder
from ..storage.manifest import changed_hashes, changed_settings, record_access
from ..storage.redaction import Redactor
from ..terminal import join_first, note
from .added_prices import AddedPrices
from .spending import Spending


class RunState:
    """Tracks a run's finished and failed episodes and its spending, and writes each change to the folder.

    Only keys, reasons and totals are kept in memory. The transcripts stay on disk.
    """

    def __init__(self, path: Path) -> None:
        self.folder = RunFolder(path)
        self.spending = Spending()
        self.finished: set[Key] = set()
        self.errors: dict[Key, str] = {}
        self.ungraded: dict[Key, str] = {}
        """The finished episodes that a judge has yet to grade, each with the reason."""
        self.cut_by_the_cap: set[Key] = set()
        """The episodes in `errors` that were interrupted by the cost cap."""
        self.failed = 0
        self._added_prices = AddedPrices({}, {})

    def _has_played(self) -> bool:
        """Return whether the folder has any episode.

        Until it has, the experiment may change, say to fix a typo.
        """
        return self.folder.exists() and any(self.folder.path.glob("*/*.json*"))

    def tasks_left_out(self) -> list[str]:
        """Return the tasks that were left out when this run first began."""
        return self.folder.manifest().left_out if self._has_played() else []

    def earlier(self, manifest: Manifest) -> Manifest | None:
        """Return the folder's manifest if this is a resume, or else None.

        Raises UsageError if the experiment differs.
        """
        path = self.folder.path
        if not self.folder.exists():
            self.folder.refuse_to_overwrite()
            return None
        before = self.folder.manifest()
        if not self._has_played():
            return None
        if not before.plan:
            raise UsageError(f"{path} holds imported or relayed episodes, not a plan. Choose another --out.")
        before.config = Redactor().redact_config(before.config)  # The first release redacted less.
        settings = changed_settings(_with_additions(before.config, manifest.config), manifest.config)
        settings = chain(settings, changed_settings(before.gate, manifest.gate, "gate"))
        differences = [f"{place} was {_shown(was)}, and is now {_shown(now)}" for place, was, now in settings]
        differences += changed_hashes(before, manifest)
        if not differences and (odd := {key.task for key in set(before.plan) ^ set(manifest.plan)}):
            differences = [
                f"the suite or the recordings now give other episodes of: {join_first(sorted(odd))}"
            ]
        if differences:
            lines = "".join(f"\n  {line}" for line in differences[:20])
            raise UsageError(
                f"{path} holds a different experiment:{lines}\n"
                "Restore that to resume it, or choose another --out."
            )
        return before

    def read(self) -> None:
        """Count the folder's episodes and their cost, without changing any file."""
        for episode in self.folder.episodes(note):
            self._enter(episode)
        for attempt in self.folder.superseded(note):
            self.spending.add(attempt)

    def open(self, manifest: Manifest) -> None:
        """Begin or resume the run, cleaning up after a crash. The caller must hold the folder's locks."""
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
        if before:  # This is the judge's update of an episode that was already counted.
            del self.ungraded[before.key]
            self.failed -= before.success == 0
            self.spending.add(before, times=-1)
        self._enter(episode)
        self.folder.partial_path(episode.key).unlink(missing_ok=True)

    def abandon(self, key: Key, kind: ErrorKind, reason: str, blank: Episode | None = None) -> Episode | None:
        """Store an unfinished episode as an error, keeping its cost, and return it.

        `blank` is stored if no event was saved. Returns None if there is nothing to store, or if the episode
        had finished and only its grading was cut short.
        """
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
    """Return the earlier settings with what a resume may change: sandbox access, a judge and prices."""
    return before | {
        **{key: now.get(key) for key in SANDBOX_KEYS},
        "judge": before.get("judge") or now.get("judge"),
        "prices": now.get("prices", {}) | before.get("prices", {}),
    }


def _shown(value: object) -> str:
    text = "not set" if value in (None, []) else repr(value)
    return text if len(text) <= 200 else f"{text[:100]} ... {text[-100:]}"
