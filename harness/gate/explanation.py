"""Add the explanation to a gate's verdict: why the new arm differs, and which episodes to read."""

from pathlib import Path

from ..analysis.causes import find_causes
from ..analysis.comparison import reason_to_withhold
from ..analysis.effects import measure
from ..analysis.pairs import ArmEpisodes, pair_up
from ..analysis.waste import Amount, ranking_key, total_waste
from ..report.addresses import view_address
from ..report.causes import largest_cause
from ..report.waste import describe_waste
from .largest_changes import SHOWN, pair_to_read
from .matching import Match
from .new_calls import new_calls
from .result import GateVerdict


def explain(
    verdict: GateVerdict, match: Match, folders: tuple[Path, Path], reports: tuple[Path, Path]
) -> None:
    """Fill in the verdict's causes, new calls, waste and links.

    `folders` are the two run folders, with the base first. `reports` are the paths to those folders that the
    links should use.
    """
    new, base = ArmEpisodes(match.new), ArmEpisodes(match.base)
    if not verdict.pairs or reason_to_withhold(verdict.metric, new, base):
        return
    names = match.new["arm"].iloc[0], match.base["arm"].iloc[0]
    names = ("NEW", "BASE") if names[0].lower() == names[1].lower() else names
    verdict.causes = find_causes(names, new, base)
    tokens, cost = (measure(metric, pair_up(new, base, metric)) for metric in ("tokens", "cost_usd"))
    verdict.cause = largest_cause(verdict.causes, tokens, cost, verdict.metric)
    verdict.new_calls = new_calls((new, base), folders[::-1], verdict.metric)
    grown = [each for each in total_waste(names[0], new, base) if _has_grown(each.difference)]
    grown.sort(key=lambda each: ranking_key(each.difference or Amount()), reverse=True)
    verdict.waste = list(map(describe_waste, grown[:SHOWN]))
    if pair := pair_to_read(new, base, verdict.metric):
        pages = [(folder / "report.html").as_posix() for folder in reports]
        if folders[0].samefile(folders[1]):
            verdict.read_first = [pages[0] + view_address(*pair)]
        else:
            verdict.read_first = [page + view_address(key) for page, key in zip(pages, pair, strict=True)]


def _has_grown(difference: Amount | None) -> bool:
    return difference is not None and ranking_key(difference) > ranking_key(Amount())
