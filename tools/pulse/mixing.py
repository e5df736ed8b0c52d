"""Blend several views of one pulse, each as far as it is clean at that moment."""

import numpy as np

from m3pd.sync.arrays import Bools, Floats
from m3pd.tools.pulse.filters import TINY, band_pass, running_mean, typical_peak
from m3pd.tools.pulse.tracking import level_slope, track_rate


def blend(waves: Floats, rate_hz: float, usable: Bools) -> Floats:
    """One wave from the columns of `waves`. A column that runs against the best one is turned."""
    purity = running_mean(track_rate(waves, rate_hz, usable).purity, 6 * rate_hz)
    odds = (purity / (1.02 - purity)) ** 4
    weights = odds / (odds.sum(axis=1, keepdims=True) + TINY**2)
    slopes = level_slope(waves, rate_hz)
    leader = slopes[:, weights.sum(axis=0).argmax()]
    signs = np.where(leader @ (slopes * weights) < 0, -1.0, 1.0)
    passed = band_pass(waves, rate_hz, 0.3, 10.0)
    steps = np.diff(passed, axis=0, prepend=passed[:1]) * usable[:, None]
    steps = steps / typical_peak(abs(steps), usable, 1.6 * rate_hz, reach=3)
    # A change of exposure is one huge step, so clipping the steps takes it out.
    return np.cumsum((steps.clip(-2, 2) * weights * signs).sum(axis=1))
