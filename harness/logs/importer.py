"""Turn agents' logs into the episodes of a run folder."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from bimode.base.errors import UsageError
from bimode.base.nesting import TOO_DEEP, is_too_deep
from bimode.base.text import read_text
from bimode.runtime import VERSION

from ..episode.counting import count
from ..errors import warn_once
from ..providers.prices import Prices
from ..record import Episode, Key, Manifest
from ..storage.folder import RunFolder
from ..storage.redaction import Redactor
from .atif import read_trajectory
from .claude_code import ClaudeCodeSession, ClaudeCodeStream
from .codex import Rollout
from .log import MAX_LOG_BYTES, Log, MalformedLog, events, load_limited_json, parse


def read_log(text: str, origin: object) -> Log:
    """Parse a Codex rollout, or a Claude Code stream or session, detecting which it is."""
    reader: Rollout | ClaudeCodeStream | None = None
    for number, event in events(text, origin):
        kinds = (Rollout, ClaudeCodeSession, ClaudeCodeStream)
        reader = reader or next((kind() for kind in kinds if kind.recognises(event)), None)
        try:
            if reader:
                reader.feed(event)
        except MalformedLog as error:
            raise UsageError(f"{origin}:{number}: {error}") from error
    if reader is None:
        raise UsageError(
            f"{origin} is neither a Codex rollout (~/.codex/sessions/**/rollout-*.jsonl), a Claude Code "
            "session (~/.claude/projects/*/*.jsonl), the output of `claude -p --output-format stream-json "
            "--verbose` nor ATIF. `codex exec --json` will not do: it hides writes to a terminal."
        )
    return reader.log


def _read_file(path: Path) -> Log:
    """Parse a log file. ATIF is one JSON document, and the other formats have one JSON object a line."""
    text, whole = read_text(path, MAX_LOG_BYTES), None
    try:
        whole = load_limited_json(text)
    except MalformedLog:
        raise
    except ValueError as error:
        if isinstance(error, json.JSONDecodeError) and text.lstrip().partition("\n")[0].strip() == "{":
            raise UsageError(
                f"{path}:{error.lineno}: not JSON: {error.msg} (column {error.colno})."
            ) from error
    if isinstance(whole, dict) and whole.keys() & {"schema_version", "steps"}:
        return read_trajectory(whole, path)
    return read_log(text, path)


def read_episodes(
    paths: Sequence[Path], key: Key, prices: Prices, passed: bool | None = None
) -> list[tuple[Path, Episode]]:
    """Read one episode from each file. A file that continues another is merged into that file's episode."""
    found, continuations = [], set()
    for path in paths:
        try:
            log = _read_file(path)
            found.append((path, _to_episode(path, log, key, prices, passed)))
        except MalformedLog as error:
            raise UsageError(f"{path}: {error}") from error
        continuations.update(log.continuations)
    return [(path, episode) for path, episode in found if path.resolve() not in continuations]


def _to_episode(path: Path, log: Log, key: Key, prices: Prices, passed: bool | None) -> Episode:
    """Convert a log to an episode.

    The task and the arm come from `key`, or else from the log. Only a log that bimode exported names them.
    """
    if any(is_too_deep(call.arguments) for call in log.calls):  # Codex stores them as JSON inside a string.
        raise MalformedLog(f"a tool call's arguments are {TOO_DEEP}.")
    fields = _counted(path, log, prices).model_dump() | log.stated
    fields |= {
        name: value for name, value in key._asdict().items() if value not in (None, "") and name != "repeat"
    }
    if not (fields["task"] and fields["arm"]):
        raise UsageError(f"{path} does not say what it played. Give --task and --arm.")
    episode = parse(Episode, Redactor().redact_event(fields))
    if passed is not None:
        _grade(path, episode, passed)
    elif not log.finished and episode.error_kind == "interrupted":
        warn_once(f"{path} has no ending, so it is not scored. Give --failed if it was stopped at a limit.")
    return episode


def _grade(path: Path, episode: Episode, passed: bool) -> None:
    """Apply `--passed` or `--failed`. For a log that was cut off, this also decides how the episode ended."""
    if episode.error_kind == "interrupted":
        episode.status, episode.error_kind = "done" if passed else "limit", None
    if episode.status == "error":
        warn_once(f"{path} ended in an error that is not the agent's, so it is not scored: {episode.reason}")
    elif episode.status == "limit" and passed:
        warn_once(f"{path} ended at a limit, which counts as a failure: {episode.reason}")
    else:
        episode.success = int(passed)


def _counted(path: Path, log: Log, prices: Prices) -> Episode:
    """Build an episode with its metrics.

    A log has no journal or checks, so rounds and success stay unknown.
    """
    if not (log.requests or log.calls or log.error or log.limit or any(log.stated.values())):
        raise UsageError(f"{path} holds no model request and no tool call, so it is no episode.")
    episode = Episode(task="", arm="", agent=log.agent, model=log.model, source="imported", log_id=log.id)
    episode.brief, episode.calls, episode.answer = log.brief, log.calls, log.answer
    episode.requests = log.requests if "cost_usd" in log.stated else list(map(prices.priced, log.requests))
    episode.output_tokens, episode.cost_usd = log.output_tokens, log.cost_usd
    episode.started, episode.time_s = log.started, log.time_s
    if log.limit:
        episode.status, episode.reason = "limit", log.limit
    elif log.error:
        episode.status, episode.error_kind, episode.reason = "error", "provider", log.error
    elif not log.finished:
        episode.status, episode.error_kind, episode.reason = "error", "interrupted", "The log has no ending."
    count(episode, journalled=False)
    if episode.time_s is not None and episode.tool_s is not None:
        episode.model_s = max(0.0, episode.time_s - episode.tool_s)
    return episode


def import_logs(
    paths: Sequence[Path], key: Key, out: Path, prices: Prices, passed: bool | None = None
) -> list[Episode]:
    """Add each log to the run folder as the next repeat, and return the episodes that were written.

    A log that was imported before is skipped, unless it has grown or now has a grade. Then it replaces the
    earlier episode. If one file is bad, none is added.
    """
    folder = RunFolder(out)
    if folder.exists() and folder.manifest().plan:
        raise UsageError(
            f"{out} holds a planned run, and imports would be mixed into it. Choose another --out."
        )
    episodes = read_episodes(paths, key, prices, passed)
    if not folder.exists():
        folder.refuse_to_overwrite()
        created = datetime.now(UTC).isoformat(timespec="seconds")
        folder.write_manifest(Manifest(created=created, versions={"bimode": VERSION}))
    known: dict[int, Key] = {}
    unscored, by_log = set(), {}
    for stored in folder.episodes(warn_once):
        known[_content(stored)] = stored.key
        if stored.success is None:
            unscored.add(stored.key)
        by_log[stored.log_id, stored.key._replace(repeat=1)] = stored.key
    added: list[Episode] = []
    for path, episode in episodes:
        place = episode.log_id, episode.key._replace(repeat=1)
        earlier = folder.episode(by_log[place]) if episode.log_id and place in by_log else None
        same = known.get(_content(episode))
        if same and same in unscored and episode.success is not None:
            warn_once(f"{path} was imported without a grade, and now has one.")
            unscored.remove(same)
            episode.repeat = same.repeat
            folder.write_episode(episode)
        elif same or (earlier and _has_grown(episode, earlier)):
            warn_once(f"{path} is in {out} already, and is not added again.")
            continue
        elif earlier and _has_grown(earlier, episode):
            warn_once(f"{path} has grown since it was imported, and replaces that episode.")
            episode.repeat = earlier.repeat
            folder.write_episode(episode)
        else:
            if episode.source == "imported" and added and added[-1].key._replace(repeat=1) == place[1]:
                episode.repeat = added[-1].repeat  # Saves trying every earlier one.
            folder.add_episode(episode)
        known[_content(episode)] = by_log[place] = episode.key
        added.append(episode)
    return added


def _has_grown(before: Episode, after: Episode) -> bool:
    """Return whether `after` is `before` with more requests, as in a session that was resumed."""
    old, new = ([request.input_tokens for request in each.requests] for each in (before, after))
    return len(old) < len(new) and old == new[: len(old)]


def _content(episode: Episode) -> int:
    """Hash what an episode contains, in order to recognise a log that has been imported before."""
    parts = {"task", "seed", "arm", "player", "started", "time_s", "calls", "answer", "input_tokens"}
    # An earlier release did not read `is_error` from a log.
    return hash(episode.model_dump_json(include=parts, exclude={"calls": {"__all__": {"is_error"}}}))
