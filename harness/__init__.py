"""The harness plays episodes with an agent, and then stores, analyses and reports them."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["load"]


def load(path: str | Path) -> "pd.DataFrame":
    """Read a run folder or a CSV, and return a DataFrame with one row for each episode.

    A damaged episode file is skipped with a warning.
    """
    from .analysis.loading import EXPLAIN_COLUMNS, load_run

    run = load_run(Path(path))
    for message in run.damaged:
        warnings.warn(message, stacklevel=2)
    return run.table.drop(columns=list(EXPLAIN_COLUMNS))
