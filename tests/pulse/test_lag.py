import numpy as np
import pytest

from m3pd.tools.pulse.lag import NoLag, excerpt_spans, find_lag
from support.pulses import beat_times, fingertip_colour, pulse_wave

ORIGIN_S = 1.8e9


def lag_between(video_beats_s, oximeter_beats_s, seconds, rate_hz=60):
    frames = [np.arange(start_s, end_s, 1 / 30) for start_s, end_s in excerpt_spans(seconds)]
    excerpts = [(ORIGIN_S + t, fingertip_colour(pulse_wave(t, video_beats_s))) for t in frames]
    times_s = np.arange(0, seconds, 1 / rate_hz)
    bvp = np.round(90 * pulse_wave(times_s, oximeter_beats_s))
    return find_lag(excerpts, ORIGIN_S + times_s, bvp)


@pytest.mark.parametrize(("lag_s", "rate_hz"), [(0.12, 60), (-31.3, 20), (44.71, 125)])
def test_a_lag_is_found_with_its_sign(lag_s, rate_hz):
    beats_s = beat_times(70, 220) - 50
    lag = lag_between(beats_s, beats_s + lag_s, 120, rate_hz)
    assert lag.lag_s == pytest.approx(lag_s, abs=0.005)
    assert lag.drift == 0


def test_drift_is_seen_in_three_excerpts_of_a_long_take():
    assert sum(end_s - start_s for start_s, end_s in excerpt_spans(600)) == 90
    beats_s = beat_times(70, 620) - 10
    lag = lag_between(beats_s, 2 + beats_s * (1 + 300e-6), 600)
    assert lag.at(ORIGIN_S + np.array([0, 600])) == pytest.approx([2, 2.18], abs=0.01)


def test_a_clock_that_jumps_gives_no_one_lag():
    beats_s = beat_times(70, 320)
    assert "jumps" in lag_between(beats_s, beats_s + 3 * (beats_s > 220), 300).reason


@pytest.mark.parametrize("sway_s", [0, 0.05])
def test_a_rhythm_that_repeats_gives_no_lag(sway_s):
    beats_s = 0.8 * np.arange(-20, 60)
    beats_s += sway_s * np.sin(2 * np.pi * beats_s / 4)
    assert isinstance(lag_between(beats_s, beats_s + 7.3, 30), NoLag)


@pytest.mark.parametrize("spread", [0.003, 0.03, 0.2])
def test_two_people_at_one_rate_never_match(spread):
    for seed in range(8):
        pair = [beat_times(70, 40, spread=spread, seed=seed + other) for other in (0, 100)]
        assert isinstance(lag_between(*pair, 30), NoLag)


def test_the_real_offset_between_two_phones_is_found(real_data):
    left, right = (
        np.loadtxt(real_data / "oximetry" / f"100005_{hand}.csv", delimiter=",", skiprows=1)[:3600]
        for hand in ("left", "right")
    )
    times_s = np.arange(3600) / 30
    lag = find_lag([(times_s, left)], times_s - 20, -right[:, 1])
    assert lag.lag_s == pytest.approx(1.674 - 20, abs=0.02)
