"""The pulse of a face, from the mean colours of its regions."""

import numpy as np

from m3pd.sync.arrays import Floats
from m3pd.tools.pulse.classical import pos
from m3pd.tools.pulse.estimate import CAMERA_RATE_HZ, Pulse, read_pulse
from m3pd.tools.pulse.filters import resample


def face_pulse(times_s: Floats, region_rgb: Floats, windows: Floats) -> Pulse:
    """`region_rgb` is (frames, regions, 3), with NaN where a region was not seen."""
    waves = np.array([pos(times_s, rgb) for rgb in region_rgb.swapaxes(0, 1)])
    wave = np.where(np.isfinite(waves).any(axis=0), np.nansum(waves, axis=0), np.nan)
    return read_pulse(resample(times_s, wave, CAMERA_RATE_HZ), windows)
