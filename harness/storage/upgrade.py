"""Migrate episodes that an earlier release stored. This happens on reading, and the files are not changed."""

from collections.abc import Mapping
from typing import Any

from ..record import OWN_TOOLS, Episode, Manifest
from ..timing import split_tool_time


def upgraded(episode: Episode, config: Mapping[str, Any]) -> Episode:
    """Split the tool time again for an episode of the first release.

    That release had no `tool_s` or `overhead_s`, and counted a REPL's start as waiting.
    """
    if episode.tool_s is not None or episode.time_s is None or OWN_TOOLS in episode.flags:
        return episode
    in_codexs_tty = episode.agent == "codex" and any(each.front_end == "repl" for each in episode.journal)
    if in_codexs_tty or _has_timer(episode.arm, config.get("own_arms") or {}):
        for call in episode.calls:
            call.timer = call.tool != "shell"
    rounds = None if episode.rounds is None else episode.journal
    return episode.model_copy(update=split_tool_time(episode.calls, rounds))


def recorded_repeats(manifest: Manifest) -> int | None:
    """Return how many repeats the recordings of a replay had.

    Each further copy of a recording has a repeat number that is higher by this much.
    """
    copies = manifest.config.get("repeats")
    if not (manifest.plan and isinstance(copies, int) and copies > 0):
        return None
    return max(key.repeat for key in manifest.plan) // copies


def _has_timer(arm: str, own_arms: Mapping[str, Any]) -> bool:
    if own := own_arms.get(arm):
        return own["waiting"] == "timer" if own.get("waiting") else _has_timer(own.get("parent"), own_arms)
    return arm == "repl-timer"
