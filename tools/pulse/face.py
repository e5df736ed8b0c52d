"""The pulse of a face, from the mean colours of its regions."""

from dataclasses import replace

import numpy as np

from m3pd.sync.arrays import Floats
from m3pd.tools.pulse.camera import calm, doubting_artefacts
from m3pd.tools.pulse.classical import pos
from m3pd.tools.pulse.estimate import CAMERA_RATE_HZ, Pulse, read_pulse
from m3pd.tools.pulse.filters import resample
from m3pd.tools.pulse.rates import window_means


def face_pulse(times_s: Floats, region_rgb: Floats, windows: Floats) -> Pulse:
    """`region_rgb` is (frames, regions, 3), with NaN where a region was not seen."""
    waves = np.column_stack([pos(times_s, rgb) for rgb in region_rgb.swapaxes(0, 1)])
    seen = np.isfinite(waves).sum(axis=1) > 0
    # A plain mean: weighting the regions by how pulse-like they look would favour lucky noise.
    wave = resample(times_s[seen], np.nanmean(waves[seen], axis=1), CAMERA_RATE_HZ)
    rgb = np.nanmean(region_rgb[seen], axis=1)
    has_data = window_means(times_s, seen, windows) > 0
    pulse = read_pulse(replace(wave, known=calm(wave)), windows, has_data)
    return doubting_artefacts(pulse, times_s[seen], rgb, windows)
