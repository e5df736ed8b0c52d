"""One rate from both cameras, so that either covers for the other."""

import numpy as np

from m3pd.sync.arrays import Floats
from m3pd.tools.pulse.estimate import Pulse
from m3pd.tools.pulse.rates import WindowRates


def fuse(finger: Pulse | None, face: Pulse | None, windows: Floats) -> WindowRates:
    a, b = (view.rates if view else WindowRates.without_data(windows) for view in (finger, face))
    first = (a.ok + a.quality >= b.ok + b.quality) & np.isfinite(a.bpm)
    return WindowRates(np.where(first, a.bpm, b.bpm), a.ok | b.ok, np.maximum(a.quality, b.quality))
