"""Trials of the lag finder on real pulses. Needs M3PD_TEST_DATA.

The oximetry set's two phones were started by hand. One hand is the video; the other's green
becomes a 7-bit oximeter wave at 20 or 60 Hz, with a further clock error of up to 25 s.
"""

import argparse

import numpy as np
import real_signals

from m3pd.tools.pulse.filters import band_pass, standardise
from m3pd.tools.pulse.lag import Lag, find_lag

RIGHT_AFTER_LEFT_S = {"100001": -1.876, "100003": -1.527, "100005": 1.674}
WRONG_S = 0.1  # well under half a beat
rng = np.random.default_rng(0)


def piece(record, start_s, seconds):
    """Whole samples, timed from `start_s`."""
    inside = (record.times_s >= start_s) & (record.times_s < start_s + seconds)
    return record.times_s[inside] - start_s, record.values[inside]


def as_video(times_s, values):
    if values.ndim == 2:
        return times_s, values
    frames_s = np.arange(0, times_s[-1], 1 / 30)
    wave = standardise(np.interp(frames_s, times_s, np.nan_to_num(values)))
    noise = rng.normal(0, 0.05, (len(wave), 3))
    return frames_s, [220, 40, 20] - np.outer(wave, [1, 0.5, 0.2]) + noise


def error_s(video, oximeter, true_lag_s):
    """NaN without an answer; infinite for an answer where there is no true lag."""
    times_s, values = oximeter
    wave = -values[:, 1] if values.ndim == 2 else np.nan_to_num(values)
    wave = band_pass(wave, 1 / np.median(np.diff(times_s)), 0.2, 14)
    samples_s = np.arange(times_s[0], times_s[-1], 1 / rng.choice([20, 60]))
    bvp = np.round(127 * (np.interp(samples_s, times_s, wave) - wave.min()) / np.ptp(wave))
    clock_error_s = rng.uniform(-25, 25)
    lag = find_lag([as_video(*video)], samples_s + clock_error_s, bvp)
    return abs(lag.lag_s - clock_error_s - true_lag_s) if isinstance(lag, Lag) else np.nan


def two_hands(hands, seconds):
    index = rng.integers(len(hands))
    video, other = hands[index], hands[index ^ 1]
    person, hand = video.name.split("_")
    start_s = rng.uniform(0, min(video.times_s[-1], other.times_s[-1]) - seconds)
    true_lag_s = RIGHT_AFTER_LEFT_S[person] * (1 if hand == "left" else -1)
    return error_s(piece(video, start_s, seconds), piece(other, start_s, seconds), true_lag_s)


def same_moment(records):
    record = records[rng.integers(len(records))]
    both = piece(record, rng.uniform(0, 260), 30)
    return error_s(both, both, 0)


def unrelated(records, same_person):
    """Other minutes of the same person are the hardest case: the rate and the rhythm agree."""
    first, second = rng.choice(len(records), 2, replace=False)
    pair = records[first], records[first if same_person else second]
    seconds = rng.choice([30, 120])
    starts_s = rng.uniform(0, 25), rng.uniform(150, 175)
    return error_s(*map(piece, pair, starts_s, [seconds] * 2), np.inf)


def noise(records):
    times_s = np.arange(900) / 30
    video = times_s, band_pass(rng.normal(size=900), 30, 0.5, rng.uniform(2, 10))
    return error_s(video, piece(records[rng.integers(len(records))], 0, 30), np.inf)


def steady():
    """A paced heart, or one that swings evenly with a ventilator: several lags fit."""
    times_s = np.arange(1800) / 60
    lag_s, beat_hz, sway = rng.uniform(-10, 10), rng.integers(4, 8) / 4, rng.choice([0, 0.05])

    def wave(at_s):
        return np.exp(2 * np.sin(2 * np.pi * (beat_hz * at_s + sway * np.sin(np.pi * at_s / 2))))

    return error_s((times_s, wave(times_s)), (times_s, wave(times_s - lag_s)), lag_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=150, help="of each kind")
    count = parser.parse_args().trials
    hands = list(real_signals.oximetry())
    patients = [*real_signals.bidmc(), *real_signals.fibrillation()]
    kinds = {
        "two hands, 2 minutes": lambda: two_hands(hands, 120),
        "two hands, 30 s": lambda: two_hands(hands, 30),
        "intensive care, 30 s": lambda: same_moment(patients),
        "different people": lambda: unrelated(hands[::2] + patients, same_person=False),
        "same person, another time": lambda: unrelated(hands + patients, same_person=True),
        "noise": lambda: noise(hands + patients),
        "steady rhythm": steady,
    }
    for name, trial in kinds.items():
        errors_s = np.array([trial() for _ in range(count)])
        answers_ms = 1000 * errors_s[~np.isnan(errors_s)]
        line = f"{name}: {len(answers_ms)} of {count} answered, {(errors_s > WRONG_S).sum()} wrong"
        if len(answers_ms):
            line += f"; {np.mean(answers_ms <= 20):.0%} within 20 ms,"
            line += f" median {np.median(answers_ms):.0f} ms, worst {answers_ms.max():.0f} ms"
        print(line)


if __name__ == "__main__":
    main()
