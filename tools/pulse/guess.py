"""A rate for the windows whose own reading is worth little."""

from dataclasses import replace

import numpy as np

from m3pd.sync.arrays import Floats
from m3pd.tools.pulse.rates import WindowRates
from m3pd.tools.pulse.tracking import USUAL_BPM

_WORTHLESS = 0.3  # a quality that noise often reaches
_GUESS_WEIGHT = 2e-4  # that of a reading barely better than noise
_MEMORY_S = 15.0  # how long a heart rate says something about the next


def leaning_on_neighbours(rates: WindowRates, windows: Floats) -> WindowRates:
    """Average each untrusted rate with the better ones around it, or failing those a usual rate."""
    weights = np.where(np.isnan(rates.bpm), 0, (rates.quality - _WORTHLESS).clip(0) ** 2)
    bpm = rates.bpm.copy()
    # An unproven line at an unusual rate is more often breathing or motion than a pulse.
    weights *= np.where(
        rates.ok, 1, np.exp(-10 * np.log(np.nan_to_num(bpm, nan=1) / USUAL_BPM) ** 2)
    )
    readings = np.nan_to_num(bpm)
    overall = np.average([*readings, USUAL_BPM], weights=[*weights, _GUESS_WEIGHT])
    for index in np.flatnonzero(~rates.ok & np.isfinite(bpm)):
        apart_s = abs(windows[:, 0] - windows[index, 0])
        near = weights * np.exp(-apart_s / _MEMORY_S) * np.where(apart_s == 0, 1, 0.2)
        bpm[index] = (near @ readings + _GUESS_WEIGHT * overall) / (near.sum() + _GUESS_WEIGHT)
    return replace(rates, bpm=bpm)
