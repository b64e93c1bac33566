"""Put the choice among more than two arms into words."""

from collections.abc import Iterator, Mapping, Sequence, Set

from ..analysis.choice import Choice
from ..analysis.comparison import SCRIPTED
from ..analysis.effects import EQUIVALENT
from ..analysis.pairs import ArmEpisodes
from ..metrics import LABELS
from ..terminal import join_first
from .phrases import errors_in, misplay_words, solved, took, withheld_words
from .verdict import OBSTACLES


class DescribedChoice(Choice):
    headline: str


def choice_headline(
    choice: Choice, sides: Mapping[str, ArmEpisodes], primary: str, confounded: Set[str]
) -> str:
    if set(choice.left_out.values()) == {SCRIPTED} and not choice.best:
        return "No verdict: scripted episodes test the machinery and say nothing about modes."
    sentences = []
    if erring := [f"{errors_in(side)} of {name}" for name, side in sides.items() if side.has_many_errors]:
        sentences.append(f"No arm is recommended: errors ended {_listed(erring)}.")
    if not any(side.tally.solved for side in sides.values()) and all(s.has_failures for s in sides.values()):
        return " ".join([*sentences, "No arm solved any episode, so their effort says little."])
    sentences += [_lead(choice), *_success(choice, sides), *_left_out(choice, sides)]
    if choice.rivals and choice.metric != primary:
        sentences.append(f"The choice is on {LABELS[choice.metric]}, since the arms' rounds do not compare.")
    if choice.best in confounded:
        sentences.append(f"Confounded: more than the mode differs in {choice.best}.")
    return " ".join(sentences)


def _lead(choice: Choice) -> str:
    """Name the best arm, its margin over the next, and the arms that are too close to separate from it."""
    ranked = choice.arms - len(choice.left_out)
    among = f"Of {ranked} arms" if ranked == choice.arms else f"Of the {ranked} arms that can be ranked"
    if ranked < 2:
        return f"No verdict: fewer than two arms can be ranked by {LABELS[choice.metric]}."
    if not choice.best:
        return f"{among}, none is as successful as all the others."
    if not choice.rivals:
        doubt = "" if choice.recommended else ", though that may be chance"
        return f"{among}, {choice.best} is the most successful{doubt}."
    nearest = choice.rivals[0]
    text = f"{among}, {choice.best} {'is the best' if choice.recommended else 'leads'}"
    if choice.less_successful:
        text += f" among the {len(choice.rivals) + 1} most successful"
    if nearest.pairs:
        text += f": it {took(choice.metric, nearest, f'the next, {nearest.arm}')}"
    close = []
    if tied := [rival.arm for rival in choice.rivals if rival.standing == "cannot tell"]:
        close.append(f"{_listed(tied)} cannot be told from it")
    if level := [rival.arm for rival in choice.rivals if rival.standing == "equivalent"]:
        close.append(f"it saves less than {EQUIVALENT:.0%} on {_listed(level)}")
    if close:
        text += f", but {', and '.join(close)}"
    if blocked := next((r for r in choice.rivals if r.obstacle and r.standing == "cannot tell"), None):
        text += f". Against {blocked.arm}, {OBSTACLES[blocked.obstacle or 'failures']}"
    return f"{text}. Its ranges allow for having picked the best of {ranked}."


def _success(choice: Choice, sides: Mapping[str, ArmEpisodes]) -> Iterator[str]:
    if not any(side.tally.episodes for side in sides.values()):
        yield "Success is unknown, so no arm is recommended."
    elif not any(side.has_failures for side in sides.values()):
        is_whole = all(side.tally.episodes == len(side.played) for side in sides.values())
        yield f"Every arm solved every {'' if is_whole else 'scored '}episode."
    else:
        if choice.best:
            yield f"{choice.best} solved {solved(sides[choice.best])}."
        if weaker := [f"{name} ({solved(sides[name])})" for name in choice.less_successful]:
            yield f"{_listed(weaker)} may succeed less often than others, overall or on a task."


def _left_out(choice: Choice, sides: Mapping[str, ArmEpisodes]) -> Iterator[str]:
    unexplained = []
    for name, why in choice.left_out.items():
        if sides[name].misplayed:
            yield misplay_words(sides[name])
        elif not sides[name].has_many_errors:
            unexplained.append(f"{name} ({withheld_words(why)})")
    if unexplained:
        yield f"Not ranked: {join_first(unexplained)}."


def _listed(names: Sequence[str], limit: int = 8) -> str:
    if not 1 < len(names) <= limit:
        return join_first(names, limit=limit)
    return f"{', '.join(names[:-1])} and {names[-1]}"
