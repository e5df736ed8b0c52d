"""Finding unbroken runs in a mask."""

import numpy as np

from m3pd.sync.arrays import Bools, Ints


def true_runs(mask: Bools) -> Ints:
    """A row for each run of true values: its first index, and the index after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
