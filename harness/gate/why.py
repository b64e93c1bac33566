"""Add to a ruling why the new arm differs, and where to read more."""

from pathlib import Path

from ..analysis.causes import find_causes
from ..analysis.comparison import reason_to_withhold
from ..analysis.effects import measure
from ..analysis.pairs import Side, pair_up
from ..analysis.waste import Amount, find_waste_in, size_of
from ..report.addresses import view_address
from ..report.causes import largest_cause, with_words
from .matching import Match
from .new_calls import new_calls
from .pointers import SHOWN, pair_to_read
from .result import Ruling


def explain(ruling: Ruling, match: Match, folders: tuple[Path, Path], reports: tuple[Path, Path]) -> None:
    """The base comes first. `reports` are the folders as the reader of the gate's text would name them."""
    new, base = Side(match.new), Side(match.base)
    if not ruling.pairs or reason_to_withhold(ruling.metric, new, base):
        return
    names = match.new["arm"].iloc[0], match.base["arm"].iloc[0]
    names = ("NEW", "BASE") if names[0].lower() == names[1].lower() else names
    ruling.causes = find_causes(names, new, base)
    tokens, cost = (measure(metric, pair_up(new, base, metric)) for metric in ("tokens", "cost_usd"))
    ruling.cause = largest_cause(ruling.causes, tokens, cost, ruling.metric)
    ruling.new_calls = new_calls((new, base), folders[::-1], ruling.metric)
    grown = [each for each in find_waste_in(names[0], new, base) if _has_grown(each.difference)]
    grown.sort(key=lambda each: size_of(each.difference or Amount()), reverse=True)
    ruling.waste = list(map(with_words, grown[:SHOWN]))
    if pair := pair_to_read(new, base, ruling.metric):
        pages = [(folder / "report.html").as_posix() for folder in reports]
        if folders[0].samefile(folders[1]):
            ruling.read_first = [pages[0] + view_address(*pair)]
        else:
            ruling.read_first = [page + view_address(key) for page, key in zip(pages, pair, strict=True)]


def _has_grown(difference: Amount | None) -> bool:
    return difference is not None and size_of(difference) > size_of(Amount())
