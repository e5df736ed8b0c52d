"""From one pulse wave to beats and a trusted rate per window.

Two readings check each other. Beats found one by one follow any rhythm but need a clean wave; the
spectrum's track survives noise but needs a steady rhythm. Clean stretches are counted. Elsewhere
the rate is the median of the count, the track, and the cycles of the wave along the track.
"""

from dataclasses import dataclass

import numpy as np

from m3pd.sync.arrays import Bools, Floats
from m3pd.tools.pulse.beats import find_upstrokes, upright
from m3pd.tools.pulse.filters import Even, band_pass, neighbourhoods, resample, running_mean
from m3pd.tools.pulse.rates import WindowRates, mean_rates, window_means, window_shares
from m3pd.tools.pulse.rhythm import Rhythm, choose_beats
from m3pd.tools.pulse.tracking import along_track, count_cycles, track_rate
from m3pd.tools.pulse.trust import GOOD_ENOUGH, at_least, beat_quality, count_is_firm, line_quality


CAMERA_RATE_HZ = 30.0
SHORTEST_SIGNAL_S = 2.0
_LEAST_COVER = 0.85
_AGREEMENT = 0.06  # between the count and the track, as a share of the rate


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


def read_pulse(signal: Even, windows: Floats, has_data: Bools | None = None) -> Pulse:
    """A window gets a rate if it `has_data`: by default, if any of its samples is known."""
    times_s, rate_hz = signal.times_s, signal.rate_hz
    if len(times_s) < SHORTEST_SIGNAL_S * rate_hz or not len(windows):
        return Pulse.without_data(windows)
    signal = upright(signal)
    track = track_rate(signal.values[:, None], rate_hz, signal.known)
    cycles = count_cycles(signal.values, rate_hz, track)
    tracked_beats_s = np.interp(np.arange(np.ceil(cycles[0]), cycles[-1]), cycles, times_s)
    upstrokes = find_upstrokes(signal)
    if len(upstrokes.times_s):
        purity = running_mean(track.purity[:, 0], 20 * rate_hz)
        local = (np.interp(upstrokes.times_s, times_s, each) for each in (1 / track.hz, purity))
        rhythm = choose_beats(upstrokes, *local)
    else:
        rhythm = Rhythm(tracked_beats_s, *np.zeros((2, len(tracked_beats_s)), bool))

    by_beats = beat_quality(signal, upstrokes, rhythm, windows)
    by_line = line_quality(signal, track, windows)
    counted_bpm = mean_rates(rhythm.beats_s, windows)
    tracked_bpm = 60 * window_means(times_s, track.hz, windows)
    readings = np.array([counted_bpm, mean_rates(tracked_beats_s, windows), tracked_bpm])
    middle_bpm = np.median(np.where(np.isnan(readings), tracked_bpm, readings), axis=0)
    # Among clear beats even a spoilt window is better counted: the rhythm may be irregular.
    clear = np.maximum(by_beats, np.median(neighbourhoods(by_beats, 2), axis=-1)) >= GOOD_ENOUGH
    bpm = np.where(clear, counted_bpm, middle_bpm)

    cover = window_shares(times_s, signal.known, windows)
    bpm[~(cover > 0 if has_data is None else has_data)] = np.nan
    agrees = abs(bpm / tracked_bpm - 1) < _AGREEMENT
    quality = np.maximum(by_beats, by_line / (2 - agrees)) * np.isfinite(bpm)
    rates = WindowRates(bpm, quality > GOOD_ENOUGH, quality).doubting(
        (cover < _LEAST_COVER) | (clear & ~count_is_firm(rhythm, windows))
    )
    believed = np.interp(rhythm.beats_s[1:], windows.mean(axis=1), clear | rates.ok) > 0.5
    sure = rhythm.seen[1:] & rhythm.seen[:-1] & rhythm.firm[1:] & believed
    # A narrow band would make any noise look like a pulse, so only a proven line gets one.
    narrow = np.interp(times_s, windows.mean(axis=1), rates.ok & ~clear)
    wave = band_pass(signal.values, rate_hz, 0.5, 5.0)
    wave += narrow * (along_track(wave, rate_hz, track) - wave)
    wave[~signal.known] = np.nan
    irregular = (by_beats > GOOD_ENOUGH / 2) & clear & _is_irregular(rhythm, windows)
    return Pulse(times_s, wave, rhythm.beats_s, sure, rates, irregular)


def _is_irregular(rhythm: Rhythm, windows: Floats) -> Bools:
    """Intervals change by more than breathing explains: all the time, or by an early beat."""
    changes = abs(np.diff(np.log(np.diff(rhythm.beats_s))))
    changes[~(rhythm.seen[:-2] & rhythm.seen[1:-1] & rhythm.seen[2:])] = np.nan
    at_s = rhythm.beats_s[1:-1]
    restless = window_means(at_s, changes.clip(max=0.3), at_least(windows, 20)) > 0.1
    return np.asarray(restless | (window_means(at_s, changes > 0.35, windows) > 0))
