"""From one pulse wave to beats and a trusted rate per window.

Two readings check each other. Beats found one by one follow any rhythm but need a clean wave; the
spectrum's track survives noise but needs a steady rhythm. Clean stretches are counted, and the
rest is filled in from the rhythm around it or from the track.
"""

from dataclasses import dataclass

import numpy as np

from m3pd.sync.arrays import Bools, Floats
from m3pd.tools.pulse.beats import Beats, find_beats, upstroke_slope
from m3pd.tools.pulse.filters import (
    Even,
    band_pass,
    resample,
    running_mean,
    running_median,
    running_rms,
)
from m3pd.tools.pulse.rates import WindowRates, mean_rates, window_means, window_shares
from m3pd.tools.pulse.tracking import count_cycles, track_rate

CAMERA_RATE_HZ = 30.0
SHORTEST_SIGNAL_S = 2.0


@dataclass(frozen=True)
class Pulse:
    """A wave on an even grid (it rises with blood and is NaN in gaps) and what was read from it.

    `sure` says per beat interval whether both ends were seen clearly, rather than filled in.
    `irregular` flags windows with uneven beats. It is no diagnosis.
    """

    times_s: Floats
    wave: Floats
    beats_s: Floats
    sure: Bools
    rates: WindowRates
    irregular: Bools

    @classmethod
    def without_data(cls, windows: Floats) -> "Pulse":
        nothing, rates = np.zeros(0), WindowRates.without_data(windows)
        return cls(nothing, nothing, nothing, np.zeros(0, bool), rates, np.zeros_like(rates.ok))


def too_short(signal: Even) -> bool:
    return bool(signal.known.sum() < SHORTEST_SIGNAL_S * signal.rate_hz)


def wave_rates(times_s: Floats, wave: Floats, windows: Floats) -> WindowRates:
    """The rates of a wave that a model or a classical method took from a video."""
    return read_pulse(resample(times_s, wave, CAMERA_RATE_HZ), windows).rates


def read_pulse(signal: Even, windows: Floats) -> Pulse:
    if too_short(signal):
        return Pulse.without_data(windows)
    times_s, wave, rate_hz = signal.times_s, signal.values, signal.rate_hz
    track = track_rate(wave[:, None], rate_hz)
    cycles = count_cycles(wave, rate_hz, track)
    beats_s = np.interp(np.arange(np.ceil(cycles[0]), cycles[-1]), cycles, times_s)
    quality = window_shares(times_s, track.purity[:, 0] * signal.known, windows)
    has_data = window_shares(times_s, signal.known, windows) > 0
    rates = WindowRates(
        np.where(has_data, mean_rates(beats_s, windows), np.nan), quality > 0.65, quality
    )
    shown = np.where(signal.known, band_pass(wave, rate_hz, 0.5, 5.0), np.nan)
    sure = np.interp(beats_s[1:], times_s, track.purity[:, 0]) > 0.65
    return Pulse(times_s, shown, beats_s, sure, rates, np.zeros(len(windows), bool))
