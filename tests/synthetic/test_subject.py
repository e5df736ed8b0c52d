import numpy as np
import pytest

from m3pd.tools.synthetic.subject import Subject

UNIX_S = 1.8e9


@pytest.mark.parametrize("origin_s", [-50.0, 0.0, UNIX_S])
@pytest.mark.parametrize("rest_bpm", [35, 70, 180])
def test_the_wave_rises_after_each_listed_beat(origin_s, rest_bpm):
    subject = Subject(3, rest_bpm=rest_bpm)
    beats_s = subject.beat_times_s(origin_s, origin_s + 120)
    assert 60 / np.diff(beats_s).mean() == pytest.approx(rest_bpm, rel=0.02)
    assert (subject.pulse(beats_s + 0.1) - subject.pulse(beats_s) > 0.3).all()
    wave = subject.pulse(origin_s + np.arange(0, 120, 0.01))
    assert 0 <= wave.min() < wave.max() <= 1


def test_one_time_and_many_times_get_the_same_answers():
    subject = Subject()
    subject.begin("exercise", UNIX_S + 1)
    times_s = UNIX_S + np.array([7.3, 0.2, 3.1])
    for signal in (subject.pulse, subject.breath, subject.heart_rate_bpm, subject.spo2_percent):
        assert [signal(t_s) for t_s in times_s.tolist()] == pytest.approx(signal(times_s), abs=1e-4)


def test_beginning_an_activity_leaves_the_past_alone():
    subject, times_s = Subject(), np.arange(0, 20, 0.1)
    before = subject.pulse(times_s)
    subject.begin("exercise", 20)
    assert subject.pulse(times_s) == pytest.approx(before)


def test_the_body_follows_the_protocol():
    subject = Subject(rest_bpm=70)
    for activity, at_s in [("breath_hold", 60), ("rest", 120), ("exercise", 240), ("rest", 300)]:
        subject.begin(activity, at_s)
    assert np.ptp(subject.breath(np.arange(65, 120, 0.1))) < 0.01
    assert np.ptp(subject.breath(np.arange(125, 135, 0.1))) > 1.5
    assert subject.spo2_percent(120.0) < subject.spo2_percent(60.0) - 3
    assert subject.heart_rate_bpm(300.0) > 90
    assert subject.blood_pressure(300.0)[0] > subject.blood_pressure(0.0)[0] + 15
    assert subject.heart_rate_bpm(500.0) == pytest.approx(70, abs=5)


@pytest.mark.parametrize(("irregular", "least", "most"), [(False, 0.01, 0.06), (True, 0.15, 0.3)])
def test_beat_intervals_vary(irregular, least, most):
    intervals_s = np.diff(Subject(irregular=irregular).beat_times_s(0, 300))
    assert least < intervals_s.std() / intervals_s.mean() < most
