"""The agent that sends a recording's calls through the real front end, runtime, browser and site."""

from itertools import zip_longest
from pathlib import Path

from bimode import tasks

from ..config import Experiment, Player
from ..errors import UsageError
from ..record import CheckResult, Divergence, Episode, Key, Source
from ..stage import EpisodeError, OutOfBudget, Stage
from ..store import RunFolder, read_record
from .refs import Refs
from .translation import needs_translation, translate

BUNDLED = Path(tasks.__file__).with_name("recordings")
EXCERPT_CHARS = 300


def _refuse(problem: str) -> None:
    raise UsageError(f"{problem}\nMove that file away to replay the rest.")


class Replay:
    name = "replay"
    model = None
    source: Source = "replayed"

    def __init__(self, player: Player, experiment: Experiment, recording: Episode | None = None) -> None:
        """With `recording`, it plays that and reads no folder."""
        self._recording = recording
        self._folder = RunFolder(Path(player.recordings) if player.recordings else BUNDLED / experiment.suite)
        self._bundled = not player.recordings

    def recorded(self) -> list[Key]:
        """What can be replayed. An error has no outcome to reproduce, and an import no site to meet."""
        if self._bundled and not self._folder.exists():
            return []
        self._folder.manifest()
        episodes = self._folder.episodes(_refuse)
        return [each.key for each in episodes if each.status != "error" and each.source != "imported"]

    def recording(self, key: Key) -> Episode:
        return self._recording or read_record(self._folder.episode_path(key), Episode)

    def has_known_cost(self) -> bool:
        return True  # It spends nothing.

    def play(self, stage: Stage) -> str | None:
        episode = stage.episode
        try:
            recording = self.recording(episode.key)
        except UsageError as error:
            raise EpisodeError("agent-start", str(error)) from error
        episode.model, episode.brief = recording.model, recording.brief
        episode.flags += [flag for flag in recording.flags if flag == "relayed"]
        if recording.source == "scripted":
            episode.source = "scripted"
        translated = needs_translation(recording)
        calls = translate(recording, stage.mode) if translated else recording.calls
        episode.flags += ["translated"] * translated
        stage.budget = stage.budget.model_copy(update={"tool_calls": len(calls) + 1})
        refs = Refs()
        for index, recorded in enumerate(calls):
            arguments = refs.carry_over(stage.placeholders.fill(recorded.arguments))
            given = arguments.get("unparsed", arguments) if recorded.malformed else arguments
            call = stage.call(recorded.tool, given, recorded.said)
            call.think_s = recorded.think_s
            if translated:  # Another tool's output cannot be compared with ours.
                continue
            refs.learn(recorded.output, call.output)
            if difference := _first_difference(index, recorded.output, stage.placeholders.hide(call.output)):
                episode.divergences.append(difference)
        if episode.divergences:
            episode.flags.append("diverged")
        episode.model_s = recording.model_s
        episode.time_s = (recording.model_s or 0) + sum(call.duration_s or 0 for call in episode.calls)
        if recording.status == "limit":
            raise OutOfBudget(recording.reason)
        if recording.data_hash != episode.data_hash:
            detail = "The task's data have changed since the recording, so its answer does not count."
            episode.checks.append(CheckResult(name="same-data", passed=False, detail=detail))
            return None
        return stage.placeholders.fill(recording.answer)


def _first_difference(call: int, recorded: str, replayed: str) -> Divergence | None:
    for before, now in zip_longest(recorded.split("\n"), replayed.split("\n"), fillvalue="(no more output)"):
        if before != now:
            at = next(index for index, (a, b) in enumerate(zip_longest(before, now)) if a != b)
            excerpt = slice(start := max(0, at - EXCERPT_CHARS // 3), start + EXCERPT_CHARS)
            return Divergence(call=call, recorded=before[excerpt], replayed=now[excerpt])
    return None
