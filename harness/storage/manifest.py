"""Compare two manifests, and merge a resumed run's settings into its first manifest."""

from collections.abc import Iterator
from typing import Any

from ..record import Manifest


def record_access(manifest: Manifest, later: Manifest) -> None:
    """Add the sandbox permissions of a later start to the manifest, so that it covers every episode."""
    config, more = manifest.config, later.config
    config["no_sandbox"] = config.get("no_sandbox") or more["no_sandbox"]
    for key in ("allow_read", "allow_host"):
        config[key] = list(dict.fromkeys([*config.get(key, ()), *more[key]]))


def changed_hashes(before: Manifest, now: Manifest) -> Iterator[str]:
    """Describe each task, brief and agent file that both manifests have, but with different content."""
    for what, old, new in (
        ("task", before.tasks, now.tasks),
        ("the brief of", before.briefs, now.briefs),
        ("the agent's file", before.files, now.files),
    ):
        yield from (f"{what} {name} has changed" for name in old if new.get(name, old[name]) != old[name])


def changed_settings(was: Any, now: Any, place: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield the dotted name, the old value and the new value of each setting that differs."""
    if place == "players" and was and now and len(was) == len(now):
        for index, (old, new) in enumerate(zip(was, now, strict=True)):
            yield from changed_settings(old, new, f"players[{index + 1}]" if len(was) > 1 else "")
    elif isinstance(was, dict) and isinstance(now, dict):
        for key in was | now:
            yield from changed_settings(was.get(key), now.get(key), f"{place}.{key}".lstrip("."))
    elif was != now:
        yield place, was, now
