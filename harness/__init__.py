"""Agents, and running, storing, analysing and reporting their episodes."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["load"]


def load(path: str | Path) -> "pd.DataFrame":
    """Return a DataFrame with one row an episode, from a run folder or a CSV.

    A damaged episode file causes a warning.
    """
    from .analysis.loading import EXPLAIN_COLUMNS, load_run

    run = load_run(Path(path))
    for message in run.damaged:
        warnings.warn(message, stacklevel=2)
    return run.table.drop(columns=list(EXPLAIN_COLUMNS))
