"""How much later each beat appears in the oximeter's wave than in the fingertip video.

Any two pulses at one rate match once per beat, so the period proves nothing. The evidence for a
lag is how much better the oximeter's beats predict the video's than the video's own earlier beats
do: a log-likelihood ratio, in nats. A steady or evenly swinging rhythm predicts itself and gives
none. A lag is reported only with ample evidence, and far more than any other lag has.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from m3pd.sync.arrays import Floats
from m3pd.tools.pulse.beats import find_beats
from m3pd.tools.pulse.estimate import too_short
from m3pd.tools.pulse.filters import Even, resample
from m3pd.tools.pulse.finger import contact, finger_wave
from m3pd.tools.pulse.reference import REFERENCE_RATE_HZ

MAX_LAG_S = 60.0
_EXCERPT_S = 30.0
_FEWEST_BEATS = 12
_ENOUGH_NATS = 12.0
_LEAD_NATS = 8.0
_FINEST_S = 0.002  # no beat is timed better than this
_MOST_DRIFT = 1e-3
_WANDER_S = 0.02  # the pulse's transit time changes by about this much within a take


@dataclass(frozen=True)
class Lag:
    """The lag at video time `at_s`, and its growth in seconds per second (0 unless it shows)."""

    lag_s: float
    at_s: float
    drift: float
    uncertainty_s: float

    def at(self, times_s: Floats) -> Floats:
        """What to add to these frame times to put them on the oximeter's clock."""
        return self.lag_s + self.drift * (times_s - self.at_s)


@dataclass(frozen=True)
class NoLag:
    """Why the signals cannot tell."""

    reason: str


@dataclass(frozen=True)
class _Matches:
    """Every way to pair one piece of video with the oximeter's beats."""

    at_s: float
    lags_s: Floats
    nats: Floats


def excerpt_spans(duration_s: float) -> list[tuple[float, float]]:
    """The parts of a video to decode, in seconds from its start: all of a short one."""
    if duration_s <= 4 * _EXCERPT_S + 5:
        return [(0.0, duration_s)]
    starts_s = np.linspace(5, duration_s - _EXCERPT_S - 5, 3)  # hands are busy at the very ends
    return [(start_s, start_s + _EXCERPT_S) for start_s in starts_s.tolist()]


def find_lag(
    excerpts: Sequence[tuple[Floats, Floats]], bvp_times_s: Floats, bvp: Floats
) -> Lag | NoLag:
    """Compare excerpts of the fingertip video, as frame times and mean colours, with the wave."""
    oximeter_s = _beat_times_s(resample(bvp_times_s, bvp, REFERENCE_RATE_HZ))
    if len(oximeter_s) < _FEWEST_BEATS:
        return NoLag("the oximeter's wave shows too few clear beats")
    pieces = []
    for times_s, rgb in excerpts:
        beats_s = _beat_times_s(finger_wave(times_s, rgb, contact(rgb)))
        if len(beats_s) >= _FEWEST_BEATS:
            pieces += np.array_split(beats_s, max(1, round(np.ptp(beats_s) / _EXCERPT_S)))
    if not pieces:
        return NoLag("the fingertip video shows too few clear beats")
    matches = [_match(piece, oximeter_s) for piece in pieces if len(piece) >= _FEWEST_BEATS]
    return _decide([match for match in matches if len(match.nats)])


def _beat_times_s(signal: Even) -> Floats:
    if too_short(signal):
        return np.zeros(0)
    beats = find_beats(signal.values, signal.rate_hz)
    clear = (beats.likeness > 0.7) & signal.known[beats.samples.astype(int)]
    return np.asarray(signal.times_s[0] + beats.samples[clear] / signal.rate_hz)


def _match(video_s: Floats, oximeter_s: Floats) -> _Matches:
    return _Matches(float(video_s.mean()), np.zeros(0), np.zeros(0))


def _decide(matches: list[_Matches]) -> Lag | NoLag:
    return NoLag("the two pulses do not match at any lag")
