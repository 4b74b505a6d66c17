"""A 95% interval for any statistic of a set of images."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from qadaemon.model.arrays import Floats

_MOST_BLOCKS = 8
_FEWEST_BLOCKS = 4


def jackknife_half_width(statistic: Callable[[Floats], float], samples: Floats) -> float | None:
    """Half the 95% interval of ``statistic(samples.sum(axis=0))``, or None from fewer than four samples.

    Runs of neighbouring samples are left out together, because neighbouring slices share noise.
    """
    count = min(len(samples), _MOST_BLOCKS)
    if count < _FEWEST_BLOCKS:
        return None
    total = samples.sum(axis=0)
    values = [statistic(total - block.sum(axis=0)) for block in np.array_split(samples, count)]
    return float(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * np.var(values)))
