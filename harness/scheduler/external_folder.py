"""A run folder that an external model fills one episode at a time, with or without a fixed schedule."""

from pathlib import Path

from bimode.base.errors import UsageError

from ..record import Episode, Key
from ..storage.folder import RunFolder
from ..storage.manifest import changed_hashes, record_access
from ..terminal import note
from .preflight import passing_untouched
from .schedule import Schedule, interleave


def schedule_external_run(schedule: Schedule) -> list[Key]:
    """Merge the schedule with any earlier one in the folder's manifest, and return all its keys in order."""
    for text in schedule.notes:
        note(text)
    schedule.leave_out(passing_untouched(schedule))
    path, manifest = schedule.experiment.out, schedule.manifest()
    folder, config = RunFolder(path), manifest.config
    if folder.exists():
        earlier = folder.manifest()
        if any(path.glob("episodes/*.json")):
            raise UsageError(f"{path} has episodes already, so its plan is fixed. Choose another --out.")
        if any(earlier.config.get(name) != config[name] for name in ("suite", "players")):
            raise UsageError(f"{path} is planned for another suite or model. Choose another --out.")
        blocks = interleave(dict.fromkeys([*earlier.plan, *schedule.keys]), schedule.experiment.order_seed)
        manifest.plan = [key for block in blocks for key in block]
        config["own_arms"] = earlier.config.get("own_arms", {}) | config["own_arms"]
        manifest.briefs = earlier.briefs | manifest.briefs
        manifest.left_out = sorted({*earlier.left_out, *manifest.left_out})
        manifest.confounded = sorted({*earlier.confounded, *manifest.confounded})
        config["arms"] = list(manifest.briefs)
        config["seeds"] = sorted({key.seed for key in manifest.plan if key.seed is not None}) or None
    else:
        folder.refuse_to_overwrite()
    folder.write_manifest(manifest)
    return manifest.plan


def check_can_add(schedule: Schedule) -> None:
    """Raise UsageError if the schedule's one episode cannot be added to its folder.

    It must be comparable with the episodes there. If the folder has a fixed schedule, the episode must also
    be in it, and not yet have been played.
    """
    path, (key,) = schedule.experiment.out, schedule.keys
    folder = RunFolder(path)
    if not folder.exists():
        folder.refuse_to_overwrite()
        return
    manifest, new = folder.manifest(), schedule.manifest()
    was, now = (
        [player | {"model": None} for player in each.config.get("players", ())] for each in (manifest, new)
    )
    if was != now and any(player.get("external") for player in (*was, *now)):
        raise UsageError(f"{path} is for another agent, or one with other settings. Choose another --out.")
    if manifest.config.get("agents") != new.config.get("agents"):
        raise UsageError(f"Since {path} was begun, the [agents] tables have changed. Choose another --out.")
    if manifest.plan:
        if key not in manifest.plan or manifest.config.get("players") != new.config["players"]:
            raise UsageError(f"The plan in {path} has no such episode for this model. Choose another --out.")
        if (stored := folder.episode_path(key)).exists() and folder.episode(key).status != "error":
            raise UsageError(f"That episode has been played: {stored}. A planned one is played once.")
    for change in changed_hashes(manifest, new):
        raise UsageError(f"Since {path} was begun, {change}. Choose another --out.")


def store_external_episode(path: Path, episode: Episode, schedule: Schedule) -> None:
    folder, new = RunFolder(path), schedule.manifest().model_copy(update={"plan": []})
    with folder.locked():
        manifest = folder.manifest() if folder.exists() else new
        record_access(manifest, new)
        manifest.tasks |= new.tasks
        manifest.briefs |= new.briefs
        manifest.config["own_arms"] = manifest.config.get("own_arms", {}) | new.config["own_arms"]
        manifest.confounded = sorted({*manifest.confounded, *new.confounded})
        if not manifest.plan:
            manifest.config |= {
                "tasks": sorted(manifest.tasks),
                "arms": sorted(manifest.briefs),
                "seeds": None,
            }
        folder.write_manifest(manifest)
        while folder.episode_path(episode.key).exists():
            if folder.episode(episode.key).status == "error":
                folder.supersede(episode.key)
            else:
                episode.repeat += 1
        folder.write_episode(episode)
