"""Split a table so that each model is compared only with itself, and token sources are never pooled."""

from dataclasses import dataclass, field

import pandas as pd

from .metrics import TOKENS
from .run import Run


@dataclass
class Cohort:
    """The episodes of one model, by arm. `model` is None in a run that has only one."""

    model: str | None
    arms: dict[str, pd.DataFrame]
    confounded: set[str] = field(default_factory=set)


def scored(episodes: pd.DataFrame) -> pd.DataFrame:
    """One arm's episodes without errors. Where it has both kinds of token count, estimates are dropped."""
    kept = episodes[episodes["status"] != "error"].copy()
    estimated = kept["token_source"] == "estimated"
    if kept.loc[~estimated, list(TOKENS)].notna().any(axis=None):
        kept.loc[estimated, list(TOKENS)] = float("nan")
        kept.loc[estimated, "token_source"] = ""
    return kept


def has_flag(episodes: pd.DataFrame, flag: str) -> bool:
    return any(flag in flags.split() for flags in episodes["flags"].unique())


def is_estimated(episodes: pd.DataFrame) -> bool:
    return bool((episodes["token_source"] == "estimated").any())


def is_scripted(episodes: pd.DataFrame) -> bool:
    return bool((episodes["source"] == "scripted").any())


def distinct(episodes: pd.DataFrame, column: str) -> list[str]:
    return sorted(set(episodes[column].unique()) - {""})


def split_cohorts(run: Run, baseline: str) -> list[Cohort]:
    table = run.table
    confounded = set(run.manifest.confounded if run.manifest else [])
    if table["player"].nunique() > 1:
        names = table["player"]
        # A player is called by its model wherever that is enough to tell the players apart.
        ours = table[table["arm"] == baseline]
        models = {player: distinct(rows, "model") for player, rows in ours.groupby("player")}
        single = {player: found[0] for player, found in models.items() if len(found) == 1}
        if len(set(single.values())) == names.nunique():
            names = names.map(single)
    else:
        names = _players(table)
        home = names[table["arm"] == baseline].unique()
        for arm in table["arm"].unique():
            rows = table["arm"] == arm
            own = names[rows].unique()
            if len(home) == 1 and home[0] not in own and (len(own) == 1 or arm in confounded):
                names = names.mask(rows, home[0])
                if home[0] and own[0]:
                    confounded.add(arm)
    several = names.nunique() > 1
    return [
        Cohort(
            (str(name) or "unknown model") if several else None,
            {str(arm): episodes for arm, episodes in cohort.groupby("arm")},
            confounded,
        )
        for name, cohort in table.groupby(names)
    ]


def _players(table: pd.DataFrame) -> "pd.Series[str]":
    """Who played each episode: its model, and also its agent if one model had several in an arm."""
    names = table["model"].copy()
    for _, rows in table.groupby("arm"):
        # An episode that failed before its first request may not know its model.
        if len(known := distinct(rows, "model")) == 1:
            names.loc[rows.index[rows["source"] != "scripted"]] = known[0]
    if len(table) and table.groupby([table["arm"], names])["agent"].nunique().max() > 1:
        return (names + " via " + table["agent"]).str.removeprefix(" via ")
    return names
