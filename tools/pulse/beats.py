"""Find each beat by its upstroke, assuming nothing about the rhythm.

Steep upstrokes are beats. What usually follows one, the dicrotic wave included, is then taken
away, and a rise that remains is a weak, early beat, as atrial fibrillation has many.
"""

from dataclasses import dataclass

import numpy as np

from m3pd.sync.arrays import Bools, Floats, Ints
from m3pd.tools.pulse.filters import (
    band_pass,
    local_maxima,
    refine_maxima,
    running_median,
    standardise,
    typical_peak,
)

_SHORTEST_BEAT_S = 0.23
_LONGEST_BEAT_S = 2.2
_DICROTIC_S = 0.48  # the dicrotic wave rises within this time of the upstroke
# Slopes, as a share of the typical upstroke's:
_STRONG = 0.45
_WEAK = 0.25
_DOUBTFUL = 0.17
_SHAPE_S = (-0.15, 0.3)  # the part of a beat that does not depend on its neighbours
_BEATS_PER_SHAPE = 60


@dataclass(frozen=True)
class Beats:
    """Per beat: its fractional sample, upstroke against the typical one, and likeness of shape.

    `doubtful` marks beats that are faint, or are followed by something that may be one.
    """

    samples: Floats
    strength: Floats
    likeness: Floats
    doubtful: Bools


def upstroke_slope(wave: Floats, rate_hz: float) -> Floats:
    return np.asarray(np.gradient(band_pass(wave, rate_hz, 0.4, 6.0), axis=0))


def find_beats(wave: Floats, rate_hz: float) -> Beats:
    """The beats of an evenly sampled wave that rises with blood."""
    slope = upstroke_slope(wave, rate_hz)
    slope = slope / typical_peak(slope, 1.6 * rate_hz, reach=3)
    strong = _strong_upstrokes(slope, rate_hz)
    if len(strong) < 3:
        return Beats(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, bool))
    groups = np.array_split(np.arange(len(strong)), max(1, len(strong) // _BEATS_PER_SHAPE))
    ends = np.append(strong[1:], len(slope))
    extras = [_unexplained_rises(slope, strong[group], ends[group], rate_hz) for group in groups]
    where, rise = (np.concatenate(part) for part in zip(*extras, strict=True))

    weak = rise > _WEAK
    order = np.argsort(np.concatenate([strong, where[weak]]))
    peaks = np.concatenate([strong, where[weak]])[order]
    samples = refine_maxima(slope, peaks)
    likeness = np.concatenate(
        [_likeness(slope, refine_maxima(slope, strong[g]), rate_hz) for g in groups]
    )
    likeness = np.concatenate([likeness, running_median(likeness, 1)[weak]])[order]
    doubtful = np.concatenate([(rise > _DOUBTFUL) & ~weak, rise[weak] < 2 * _WEAK - _DOUBTFUL])[
        order
    ]
    return Beats(samples, slope[peaks], likeness, doubtful)


def _strong_upstrokes(slope: Floats, rate_hz: float) -> Ints:
    peaks = local_maxima(slope)
    kept: list[int] = []
    for peak in peaks[slope[peaks] > _STRONG].tolist():
        since_s = (peak - kept[-1]) / rate_hz if kept else np.inf
        if since_s < _SHORTEST_BEAT_S:
            if slope[peak] > slope[kept[-1]]:
                kept[-1] = peak
        elif since_s > _DICROTIC_S or slope[peak] > 0.65 * min(slope[kept[-1]], 1.2):
            kept.append(peak)
    return np.array(kept, dtype=int)


def _unexplained_rises(
    slope: Floats, starts: Ints, ends: Ints, rate_hz: float
) -> tuple[Ints, Floats]:
    """Per beat, the place and size of the steepest later rise that its neighbours lack."""
    offsets = np.arange(round(_LONGEST_BEAT_S * rate_hz))
    samples = np.minimum(starts[:, None] + offsets, len(slope) - 2)
    gap = _SHORTEST_BEAT_S * rate_hz
    inside = (offsets > gap) & (starts[:, None] + offsets < ends[:, None] - gap)
    tails = slope[samples]
    # Medians over the beats that last so long. Few of those can vouch for no rise at all.
    counts = inside.sum(axis=0)
    usual = np.sort(np.where(inside, tails, np.inf), axis=0)[(counts - 1).clip(0) // 2, offsets]
    usual = np.where(counts >= max(3, len(starts) // 4), usual, np.minimum(usual, -0.1))
    is_peak = (tails > slope[samples - 1]) & (tails >= slope[samples + 1])
    rises = np.where(inside & is_peak, tails - usual, 0.0)
    best = rises.argmax(axis=1)
    return starts + best, rises.max(axis=1)


def _likeness(slope: Floats, samples: Floats, rate_hz: float) -> Floats:
    """Each beat's correlation with the median beat."""
    offsets = np.arange(_SHAPE_S[0] * rate_hz, _SHAPE_S[1] * rate_hz)
    first = max(0, int(samples[0] + offsets[0]))
    near = slope[first : int(samples[-1] + offsets[-1]) + 2]
    shapes = standardise(
        np.interp(samples[:, None] + offsets - first, np.arange(len(near)), near), 1
    )
    return np.asarray((shapes * standardise(np.median(shapes, axis=0))).mean(axis=1))
