"""The pulse of a face, from the mean colours of its regions."""

from dataclasses import replace

import numpy as np

from m3pd.sync.arrays import Floats
from m3pd.tools.pulse.classical import pos
from m3pd.tools.pulse.estimate import CAMERA_RATE_HZ, Pulse, read_pulse, too_short
from m3pd.tools.pulse.filters import resample
from m3pd.tools.pulse.mixing import blend
from m3pd.tools.pulse.trust import is_encoder_artefact


def face_pulse(times_s: Floats, region_rgb: Floats, windows: Floats) -> Pulse:
    """`region_rgb` is (frames, regions, 3), with NaN where a region was not seen."""
    waves = np.column_stack([pos(times_s, rgb) for rgb in region_rgb.swapaxes(0, 1)])
    seen = np.isfinite(waves).any(axis=1)
    regions = resample(times_s[seen], np.nan_to_num(waves[seen]), CAMERA_RATE_HZ)
    if too_short(regions):
        return Pulse.without_data(windows)
    wave = blend(regions.values, regions.rate_hz, regions.known)
    pulse = read_pulse(replace(regions, values=wave), windows)
    rgb = np.nanmean(region_rgb[seen], axis=1)
    artefact = is_encoder_artefact(times_s[seen], rgb, windows, pulse.rates.bpm)
    return replace(pulse, rates=pulse.rates.doubting(artefact))
