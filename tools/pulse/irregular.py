"""Tell an irregular rhythm from one that sways with the breath. It is no diagnosis.

Breathing sways a young heart as widely as fibrillation does, but so smoothly that an interval can
be told from those around it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from m3pd.sync.arrays import Bools, Floats
from m3pd.tools.pulse.rates import at_least, window_means
from m3pd.tools.pulse.rhythm import Rhythm

_EVIDENCE_S = 40.0
_FEWEST_INTERVALS = 10
_ERRATIC = 0.06  # the median share by which an interval misses its prediction
_UNEXPLAINED = 0.8  # of the intervals' spread
_OUT_OF_TURN = 0.65  # the bend in three log intervals that a beat a fifth early makes


def is_irregular(rhythm: Rhythm, windows: Floats) -> Bools:
    """Windows with a beat out of turn, or amid intervals that no smooth swing predicts."""
    if len(rhythm.beats_s) < _FEWEST_INTERVALS:
        return np.zeros(len(windows), bool)
    times_s, triples = _seen_runs(rhythm, 3)
    out_of_turn = abs(np.diff(triples, 2)[:, 0]) > _OUT_OF_TURN
    irregular = window_means(times_s, out_of_turn, windows) > 0
    times_s, fives = _seen_runs(rhythm, 5)
    for index, (first, end) in enumerate(np.searchsorted(times_s, at_least(windows, _EVIDENCE_S))):
        irregular[index] |= end - first >= _FEWEST_INTERVALS and _is_erratic(fives[first:end])
    return np.asarray(irregular)


def _seen_runs(rhythm: Rhythm, length: int) -> tuple[Floats, Floats]:
    """The middle time and the log intervals of every run whose beats were all seen."""
    seen = sliding_window_view(rhythm.seen, length + 1).all(axis=1)
    runs_s = sliding_window_view(rhythm.beats_s, length + 1)[seen]
    return runs_s.mean(axis=1), np.log(np.diff(runs_s))


def _is_erratic(fives: Floats) -> bool:
    centred = fives - fives.mean(axis=0)
    middle, around = centred[:, 2], centred[:, :2] + centred[:, :2:-1]
    errors = middle - around @ np.linalg.lstsq(around, middle)[0]
    return bool(np.median(abs(errors)) > _ERRATIC and errors.std() > _UNEXPLAINED * middle.std())
