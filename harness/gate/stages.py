"""Decide when a staged gate looks at its data, and how strictly, so that it keeps one overall error rate.

This is the alpha spending of Lan and DeMets (1983), with the quadratic function of Kim and DeMets (1987).
Each look's interval at its level is a repeated confidence interval (Jennison and Turnbull, 1989).
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import special

from .settings import METRIC_ALPHA, Look

MAX_STAGES = 4
SMALLEST_STAGE = 8
_GRID = np.linspace(-8, 5, 1301)


def looks(pairs: int, tasks: int) -> dict[int, Look]:
    """Return each look, by the number of pairs played before it. The pairs cycle through the tasks."""
    ends = stage_ends(pairs)
    found = zip(ends, levels(ends, METRIC_ALPHA), strict=True)
    return {end: Look(level / METRIC_ALPHA, pairs - end, end < tasks) for end, level in found}


def stage_ends(pairs: int) -> tuple[int, ...]:
    """Return the number of pairs that have been played at each look."""
    stages = max(1, min(MAX_STAGES, pairs // SMALLEST_STAGE))
    return tuple(math.ceil(pairs * stage / stages) for stage in range(1, stages + 1))


@cache
def levels(ends: tuple[int, ...], alpha: float) -> Sequence[float]:
    """Return the one-sided level of each look, such that after a share t of the pairs, alpha * t**2 is spent.

    It integrates numerically over the outcomes that have not yet stopped (Armitage, McPherson and Rowe,
    1969).
    """
    step = _GRID[1] - _GRID[0]
    sums, mass, before, found = np.zeros(1), np.ones(1), 0.0, []
    for end in ends:
        share = end / ends[-1]
        spread = math.sqrt(share - before)
        crossing = special.ndtr((sums - _GRID[:, None]) / spread) @ mass
        bound = float(np.interp(-alpha * (share**2 - before**2), -crossing, _GRID))
        found.append(float(special.ndtr(-bound / math.sqrt(share))))
        kept = np.clip((bound - _GRID) / step + 0.5, 0, 1)
        mass = np.exp(-(((_GRID[:, None] - sums) / spread) ** 2) / 2) @ mass * kept
        sums, mass, before = _GRID, mass * step / (spread * math.sqrt(2 * math.pi)), share
    return found
