"""Choose the beats among the upstrokes.

The series with the best score wins: each upstroke earns by how far it stands out of the noise,
and each interval costs by how far it is from its neighbours, measured by their own spread. So a
steady rhythm carries the count through noise, and an irregular one is left to its upstrokes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from m3pd.sync.arrays import Bools, Floats, Ints
from m3pd.tools.pulse.beats import LONGEST_BEAT_S, SHORTEST_BEAT_S, Upstrokes
from m3pd.tools.pulse.filters import running_mean, running_median
from m3pd.tools.pulse.rates import at_least, window_means

_CLEAR_LIKENESS = 0.93
_LEAST_NOISE = 0.1
_LEAST_SPREAD = 0.06  # of the logarithm of the intervals
_HIDDEN_BEAT_COST = 2.5  # a beat lost in an artefact, or too early to raise a pulse
_DOUBT = 2.0  # a count is firm if it survives this much bias for and against every beat
_FREEDOM = 6  # of the Student's t that intervals are taken to follow
_PREDECESSORS = 24
_IRREGULAR = 0.06  # the median share by which an interval misses its prediction
_OUT_OF_TURN = 0.65  # the bend in three log intervals that a beat a fifth early makes


@dataclass(frozen=True)
class Rhythm:
    """Per beat: its time, and what speaks for it.

    It may be `seen` above the noise, `typical` in shape with its neighbours, and `firm` in the
    count from the beat before.
    """

    beats_s: Floats
    seen: Bools
    typical: Bools
    firm: Bools


def choose_beats(upstrokes: Upstrokes, tracked_s: Floats, purity: Floats) -> Rhythm:
    """`tracked_s` is the spectrum's beat interval at each upstroke, and `purity` its support."""
    usual_s, spread = _expected_intervals(upstrokes, tracked_s, purity)
    noise = upstrokes.noise.clip(_LEAST_NOISE)
    height = upstrokes.rise.clip(max=1) * upstrokes.likeness.clip(0.5)
    earned = 2 * (height - noise - _LEAST_NOISE / 2) / noise
    chosen, numbers = _best_series(upstrokes.times_s, earned, usual_s, spread, bias=0)
    beats_s = np.interp(np.arange(numbers[-1] + 1), numbers, upstrokes.times_s[chosen])

    seen, firm = np.zeros(len(beats_s), bool), np.ones(len(beats_s), bool)
    seen[numbers] = (earned[chosen] > 1) & (upstrokes.likeness[chosen] > 0.7)
    likeness = np.zeros(len(beats_s))
    likeness[numbers] = upstrokes.likeness[chosen]
    for bias in (_DOUBT, -_DOUBT):
        chosen, numbers = _best_series(upstrokes.times_s, earned, usual_s, spread, bias)
        counts = np.diff(np.interp(beats_s, upstrokes.times_s[chosen], numbers))
        firm[1:] &= abs(counts - 1) < 0.3
    return Rhythm(beats_s, seen, running_mean(likeness, 3) > _CLEAR_LIKENESS, firm)


def is_irregular(rhythm: Rhythm, windows: Floats) -> Bools:
    """Windows with a beat out of turn, or amid intervals that no smooth swing predicts.

    Breathing sways a young heart as widely as fibrillation does, but predictably.
    """
    irregular = np.zeros(len(windows), bool)
    if len(rhythm.beats_s) < 10:
        return irregular
    seen = sliding_window_view(rhythm.seen, 4).all(axis=1)
    triples = sliding_window_view(np.log(np.diff(rhythm.beats_s)), 3)[seen]
    times_s = rhythm.beats_s[3:][seen]
    for index, (first, end) in enumerate(np.searchsorted(times_s, at_least(windows, 30))):
        if end - first >= 10:
            near = triples[first:end] - triples[first:end].mean(axis=0)
            errors = near[:, 2] - near[:, :2] @ np.linalg.lstsq(near[:, :2], near[:, 2])[0]
            irregular[index] = np.median(abs(errors)) > _IRREGULAR
    out_of_turn = abs(np.diff(triples, 2)[:, 0]) > _OUT_OF_TURN
    return irregular | (window_means(times_s, out_of_turn, windows) > 0)


def _expected_intervals(
    upstrokes: Upstrokes, tracked_s: Floats, purity: Floats
) -> tuple[Floats, Floats]:
    """The usual interval at each upstroke, and the spread of its logarithm.

    Strong upstrokes tell where they are clear, unless they scatter around a pure spectral line.
    """
    beats_s = upstrokes.times_s[upstrokes.strong]
    clear = upstrokes.likeness[upstrokes.strong] > _CLEAR_LIKENESS
    logs = np.log(np.diff(beats_s).clip(max=LONGEST_BEAT_S))
    usual = running_median(logs, 12)
    spread = 1.48 * running_median(abs(logs - usual), 20)
    usual, spread, clear_share = (
        np.interp(upstrokes.times_s, beats_s[1:], local)
        for local in (usual, spread, running_mean(clear[1:].astype(float), 41))
    )
    counted = (clear_share > 0.7) & ((purity < 0.7) | (spread < 0.1))
    return (
        np.where(counted, np.exp(usual), tracked_s),
        np.where(counted, spread, 0).clip(_LEAST_SPREAD),
    )


def _best_series(
    times_s: Floats, earned: Floats, usual_s: Floats, spread: Floats, bias: float
) -> tuple[Ints, Ints]:
    """The chosen upstrokes, and each one's number among the beats, hidden ones included."""
    earlier = np.arange(len(times_s))[:, None] - np.arange(_PREDECESSORS, 0, -1)
    gaps_s = np.where(earlier < 0, 0, times_s[:, None] - times_s[earlier.clip(0)])
    lengths = gaps_s.clip(SHORTEST_BEAT_S) / usual_s[:, None]

    def score(counts: Floats | int) -> Floats:
        distance = np.log(lengths / counts) / spread[:, None]
        surprise = (_FREEDOM + 1) / 2 * np.log1p(distance**2 / _FREEDOM)
        return np.asarray(counts * (bias - surprise) - _HIDDEN_BEAT_COST * (counts - 1))

    several = np.round(lengths).clip(2)
    as_one, as_several = np.where(gaps_s < LONGEST_BEAT_S, score(1), -np.inf), score(several)
    links = np.where(gaps_s < SHORTEST_BEAT_S, -np.inf, np.maximum(as_one, as_several))
    # Starting late or ending early costs more than hiding beats, so the series spans the signal.
    before, after = (
        (2 * _HIDDEN_BEAT_COST - bias) * (abs(times_s - end_s) / usual_s - 1).clip(0)
        for end_s in times_s[[0, -1]]
    )
    chosen = _best_chain(links + earned[:, None], earned - before, -after)
    counts = np.where(as_one > as_several, 1, several)[chosen[1:], -np.diff(chosen)]
    return chosen, np.concatenate([[0], np.cumsum(counts)]).astype(int)


def _best_chain(links: Floats, as_first: Floats, as_last: Floats) -> Ints:
    """`links[i, -k]` is the score for stepping from upstroke i - k to i."""
    count, reach = links.shape
    totals, before = np.full(count + reach, -np.inf), [-1] * count
    for index, alone in enumerate(as_first.tolist()):
        options = totals[index : index + reach] + links[index]
        best = int(options.argmax())
        totals[index + reach] = max(options[best], alone)
        if options[best] > alone:
            before[index] = index - reach + best
    chain = [int((totals[reach:] + as_last).argmax())]
    while before[chain[-1]] >= 0:
        chain.append(before[chain[-1]])
    return np.array(chain[::-1])
