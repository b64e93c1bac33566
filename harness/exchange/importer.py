"""Turn agents' logs into the episodes of a run folder."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from bimode.runtime import VERSION
from bimode.tasks.text import read_text
from bimode.tasks.validation import first_fault

from ..episode.counting import count
from ..errors import UsageError, warn_once
from ..models.prices import Prices
from ..record import Episode, Key, Manifest
from ..storage.folder import RunFolder
from ..storage.hiding import Placeholders
from .claude_code import ClaudeCodeStream
from .log import MISSHAPEN, Log, events
from .rollout import Rollout

MAX_LOG_BYTES = 512 * 2**20


def read_log(text: str, origin: object) -> Log:
    """A Codex rollout or a Claude Code stream, whichever it is."""
    reader: Rollout | ClaudeCodeStream | None = None
    for number, event in events(text, origin):
        reader = reader or next(
            (kind() for kind in (Rollout, ClaudeCodeStream) if kind.recognises(event)), None
        )
        try:
            if reader:
                reader.feed(event)
        except ValidationError as error:
            raise UsageError(f"{origin}:{number}: {first_fault(error, Episode)}") from error
        except MISSHAPEN as error:
            raise UsageError(f"{origin}:{number}: cannot read this event: {error!r}.") from error
    if reader is None:
        raise UsageError(
            f"{origin} is neither a Codex rollout (~/.codex/sessions/**/rollout-*.jsonl) nor the output of "
            "`claude -p --output-format stream-json --verbose`. "
            "The output of `codex exec --json` will not do: it hides writes to a terminal."
        )
    return reader.log


def to_episode(path: Path, key: Key, prices: Prices, passed: bool | None = None) -> Episode:
    """A log has no journal and no checks, so its rounds are unknown, and only the user knows its success."""
    log = read_log(read_text(path, MAX_LOG_BYTES), path)
    if not (log.requests or log.calls or log.error):
        raise UsageError(f"{path} holds no model request and no tool call, so it is no episode.")
    episode = Episode(**key._asdict(), agent=log.agent, model=log.model, source="imported")
    episode.brief, episode.calls, episode.answer = log.brief, log.calls, log.answer
    episode.requests = [prices.priced(request) for request in log.requests]
    episode.output_tokens, episode.cost_usd = log.output_tokens, log.cost_usd
    episode.started, episode.time_s = log.started, log.time_s
    if log.limit:
        episode.status, episode.reason = "limit", log.limit
    elif log.error:
        episode.status, episode.error_kind, episode.reason = "error", "provider", log.error
    elif not log.finished:
        episode.status, episode.error_kind, episode.reason = "error", "interrupted", "The log has no ending."
        warn_once(f"{path} has no ending, so it counts as interrupted and is not scored.")
    elif passed is not None:
        episode.success = int(passed)
    count(episode, journalled=False)
    if episode.time_s is not None and episode.tool_s is not None:
        episode.model_s = max(0.0, episode.time_s - episode.tool_s)
    return Episode.model_validate(Placeholders().hide_event(episode.model_dump()))


def import_logs(
    paths: Sequence[Path], key: Key, out: Path, prices: Prices, passed: bool | None = None
) -> list[Episode]:
    """Add each log as the next repeat, and return those that were new. One bad file and none is added."""
    folder = RunFolder(out)
    if folder.exists() and folder.manifest().plan:
        raise UsageError(
            f"{out} holds a planned run, and imports would be mixed into it. Choose another --out."
        )
    episodes = [to_episode(path, key, prices, passed) for path in paths]
    if not folder.exists():
        created = datetime.now(UTC).isoformat(timespec="seconds")
        folder.write_manifest(Manifest(created=created, versions={"bimode": VERSION}))
    known = {_content(episode) for episode in folder.episodes(warn_once)}
    added: list[Episode] = []
    for path, episode in zip(paths, episodes, strict=True):
        if _content(episode) in known:
            warn_once(f"{path} is in {out} already, and is not added again.")
            continue
        episode.repeat = added[-1].repeat if added else 1
        folder.add_episode(episode)
        known.add(_content(episode))
        added.append(episode)
    return added


def _content(episode: Episode) -> int:
    parts = {"task", "seed", "arm", "started", "time_s", "calls", "answer", "input_tokens"}
    return hash(episode.model_dump_json(include=parts))
