"""Breaths, breathing rate and breath-holds, from the belt's wave."""

from dataclasses import dataclass

import numpy as np

from m3pd.sync.arrays import Floats, Ints
from m3pd.tools.pulse.filters import (
    band_pass,
    local_maxima,
    neighbourhoods,
    resample,
    typical_peak,
)
from m3pd.tools.pulse.rates import WindowRates, mean_rates, window_shares
from m3pd.tools.pulse.spans import Span, covered_share, spans_where

_RATE_HZ = 25.0
_FASTEST_HZ = 0.8
_SHALLOWEST = 0.3  # of the typical breath's depth
_SHORTEST_HOLD_S = 8.0


@dataclass(frozen=True)
class Breathing:
    """Rates are per minute. A breath's time is the end of breathing in."""

    rates: WindowRates
    breaths_s: Floats
    holds: list[Span]


def breathing(times_s: Floats, belt: Floats, windows: Floats) -> Breathing:
    signal = resample(times_s, belt, _RATE_HZ)
    if signal.known.sum() < 4 * _RATE_HZ:
        return Breathing(WindowRates.without_data(windows), np.zeros(0), [])
    wave = band_pass(signal.values, _RATE_HZ, 0, _FASTEST_HZ)
    swing = np.ptp(neighbourhoods(wave, round(1.5 * _RATE_HZ)), axis=-1)
    depth = typical_peak(swing, 5 * _RATE_HZ, reach=6)
    breaths_s = signal.times_s[_tops(wave, _SHALLOWEST * depth)]
    still = spans_where(signal.times_s, signal.known & (swing < 0.2 * depth), "breath held")
    holds = [s for s in still if s.seconds > _SHORTEST_HOLD_S]
    known = window_shares(signal.times_s, signal.known, windows)
    bpm = np.where(known > 0, mean_rates(breaths_s, windows), np.nan)
    return Breathing(
        WindowRates(bpm, (known > 0.9) & (covered_share(holds, windows) == 0), known),
        breaths_s,
        holds,
    )


def _tops(wave: Floats, least_swing: Floats) -> Ints:
    """Maxima that the wave rises to, and falls from, by at least the given swing."""
    turns = np.sort(np.concatenate([local_maxima(wave), local_maxima(-wave), [len(wave) - 1]]))
    tops, extreme, rising = [], 0, False
    for turn in turns.tolist():
        onward = (wave[turn] - wave[extreme]) * (1 if rising else -1)
        if onward > 0:
            extreme = turn
        elif -onward > least_swing[turn]:
            if rising:
                tops.append(extreme)
            extreme, rising = turn, not rising
    return np.array(tops, dtype=int)
