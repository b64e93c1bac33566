"""Pack each episode's transcript into the page, within a size limit that keeps the page quick to open."""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..analysis.ledger import Ledger
from ..analysis.waste_rules import WasteCase, code_of, main_argument
from ..record import Call, Episode
from ..storage.folder import file_stem
from .waste import describe_case

BUDGET = 20 * 2**20
"""The most compressed bytes that all transcripts together may take."""
_CLIPS = (20_000, 2_000, 300, 60)
_LISTED = ("rounds", "tool_calls", "tokens", "cost_usd", "time_s")
"""The columns of the list of episodes, in the order of `COLUMNS` in episodes.js."""


class Transcripts:
    """Collects the transcripts that the page embeds, shortening them as needed to fit `BUDGET`.

    Each episode is compressed separately, so that the page unpacks only the two that it shows.
    """

    def __init__(self, episodes: int) -> None:
        self.index: list[list[Any]] = []
        self.packed: list[str] = []
        self._left = BUDGET
        self._ratios: dict[int, float] = {}
        self._to_come = episodes

    def add(self, episode: Episode, ledger: Ledger, marks: list[WasteCase]) -> None:
        allowance = self._left // max(self._to_come, 1)
        pictures = [episode.screenshot or "", *(image.data for image in episode.images)]
        kept = list(_fitting(pictures, allowance))
        room = allowance - sum(map(len, kept))
        texts = [len(str(text)) for call in episode.calls for text in (call.output, *call.arguments.values())]
        texts += [len(each.code) for each in episode.journal if each.call is None]
        texts += [len(episode.brief), len(episode.answer or "")]
        for clip in _CLIPS:
            # Compressing is the slow part, so a try that is unlikely to fit is skipped.
            size = sum(min(length, clip) for length in texts)
            if size * self._ratios.get(clip, 0) > room and clip != _CLIPS[-1]:
                continue
            clipper = _Clipper(clip)
            data = zlib.compress(json.dumps(_view(episode, ledger, marks, clipper)).encode(), 1)
            self._ratios[clip] = min(len(data) / max(size, 1), 1)
            if len(data) <= room:
                break
        shortened = clipper.clipped or kept != pictures
        self._left -= len(data) + sum(map(len, kept))
        self._to_come -= 1
        figures = [getattr(episode, name) for name in _LISTED] + [len(marks)]
        is_paired = episode.seed is not None or episode.source != "imported"
        about = [is_paired, episode.status, episode.success, episode.token_source == "estimated"]
        self.index.append([file_stem(episode.key), *episode.key, *about, figures, shortened])
        self.packed.append(" ".join([base64.b64encode(data).decode(), *kept]))


def _fitting(pictures: list[str], room: int) -> Iterator[str]:
    """Yield each picture that still fits, and "" for each that does not. Pictures do not compress."""
    for picture in pictures:
        if len(picture) < room and _is_base64(picture):
            room -= len(picture)
            yield picture
        else:
            yield ""


def _is_base64(text: str) -> bool:
    try:
        base64.b64decode(text, validate=True)
    except ValueError:
        return False
    return True


class _Clipper:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.clipped = False

    def __call__(self, text: str) -> str:
        if len(text) <= self.limit:
            return text
        self.clipped = True
        return f"{text[: self.limit]}… [{len(text) - self.limit:,} more characters]"


def _input(call: Call) -> str:
    """Format a call's arguments: the code as it was written, below the other arguments."""
    main = main_argument(call)
    rest = {name: value for name, value in call.arguments.items() if name != main}
    return "\n".join(filter(None, [json.dumps(rest, ensure_ascii=False) if rest else "", code_of(call)]))


def _view(episode: Episode, ledger: Ledger, marks: list[WasteCase], clip: _Clipper) -> dict[str, Any]:
    differences = {d.call: [clip(d.recorded), clip(d.replayed)] for d in episode.divergences}
    images = {image.id: [at, image.media_type] for at, image in enumerate(episode.images)}
    rounds, waste = defaultdict(list), defaultdict(list)
    for number, each in enumerate(episode.journal, 1):
        rounds[each.call].append(
            [number, each.status, each.exec_s, clip(each.code) if each.call is None else ""]
        )
    for mark in marks:
        waste[mark.call].append(describe_case(mark))
    return {
        "about": [episode.source, episode.model, *episode.flags],
        "reason": clip(episode.reason),
        "brief": clip(episode.brief),
        "answer": clip(episode.answer or ""),
        "checks": [[clip(c.name), c.passed, clip(c.detail), c.judged_by] for c in episode.checks],
        "unseenRounds": rounds[None],
        "calls": [
            {
                "tool": call.tool + (" (control)" if call.control else ""),
                "control": call.control,
                "rounds": rounds[index],
                "said": clip(call.said),
                "input": clip(_input(call)),
                "output": clip(call.output),
                "size": [len(call.output), round(charge.printed_tokens), round(charge.printed.tokens)],
                "waste": waste[index],
                "images": [images[name] for name in call.images if name in images],
                "think": call.think_s,
                "took": call.duration_s,
                "diverged": differences.get(index),
            }
            for index, (call, charge) in enumerate(zip(episode.calls, ledger.charges, strict=True))
        ],
    }
