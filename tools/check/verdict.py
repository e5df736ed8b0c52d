"""Keep, review or retake, and why.

Shares are of the time outside exercise, when the signals are expected to be good. Neither the
face's pulse nor a model has a say: how well they do is what the study is there to find out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from m3pd.sync.layout import Camera, Device, Signal
from m3pd.sync.records import EventKind
from m3pd.tools.check import coverage
from m3pd.tools.check.measure import Measurements
from m3pd.tools.check.quality import Verdict
from m3pd.tools.check.views import Trouble
from m3pd.tools.pulse.spans import Span, covered_share

KEEP, REVIEW, RETAKE = Verdict.KEEP, Verdict.REVIEW, Verdict.RETAKE
VIDEO_NAMES = {Camera.FRONT: "face video", Camera.BACK: "fingertip video"}


class Finding(NamedTuple):
    verdict: Verdict
    """What this alone would make of the take. `keep` marks a remark."""
    text: str


class _Limits(NamedTuple):
    """The shares from which a loss calls for a review and for a retake."""

    review: float
    retake: float = np.inf

    def __call__(self, share: float) -> Verdict:
        return RETAKE if share >= self.retake else REVIEW if share >= self.review else KEEP


_LOST = _Limits(0.1, 1 / 3)
_UNTRUSTED = _Limits(0.2, 0.5)
_BELT_LOST = _Limits(0.1, 0.5)
_DROPPED_FRAMES = _Limits(0.03, 0.25)
_CUT_SHORT = _Limits(0, 0.2)
_NO_FINGER_PULSE = _Limits(0.5)
_TROUBLES = {
    Trouble.FINGER_OFF: (_LOST, "Keep the fingertip flat over the rear lens and its light."),
    Trouble.FINGER_SATURATED: (_LOST, "Cover the lens fully, and press lightly."),
    Trouble.FACE_LOST: (_Limits(0.1, 0.5), "Hold the phone so that it sees the whole face."),
    Trouble.FACE_DARK: (_Limits(0.2, 0.9), "Uncover the front lens, or add light."),
    Trouble.FACE_BRIGHT: (_Limits(0.2), "Turn away from the lamp or the window."),
    Trouble.FACE_TURNED: (_Limits(0.5), "Ask the subject to look at the screen."),
}
_WORTH_A_REMARK_S = 0.5
_SPOILT_SHARE = 0.1  # of a window: more explains by itself why no pulse was found in it
_SLOWEST_VIDEO_HZ = 14
_LARGEST_CLOCK_ERROR_S = 0.05
_DISAGREEING_BPM = 10


def judge(take: Measurements) -> list[Finding]:
    """The gravest first."""
    checks = (_take, _files_and_clocks, _reference, _belt_and_cuff, _videos, _pulses, _events)
    findings = dict.fromkeys(finding for check in checks for finding in check(take))
    return sorted(findings, key=lambda finding: (RETAKE, REVIEW, KEEP).index(finding.verdict))


def _rest_s(take: Measurements) -> float:
    return coverage.seconds_at_rest(take, [Span(take.start_s, take.end_s, "")])


def _loss(
    take: Measurements, spans: Sequence[Span], what: str, limits: _Limits, advice: str = ""
) -> Iterator[Finding]:
    lost_s, rest_s = coverage.seconds_at_rest(take, spans), _rest_s(take)
    if lost_s >= _WORTH_A_REMARK_S:
        verdict = limits(lost_s / rest_s)
        when = " outside exercise" if take.exercise else ""
        text = f"{what} for {max(lost_s, 1):.0f} of {rest_s:.0f} s{when}."
        yield Finding(verdict, text if verdict is KEEP else f"{text} {advice}".strip())


def _missing(take: Measurements, device: Device, what: str) -> Finding:
    if take.info is None:  # nothing says what this take was meant to hold
        return Finding(REVIEW, f"There is no {what}.")
    if device in take.info.devices:
        return Finding(RETAKE, f"There is no {what}. Check the {device} and record again.")
    return Finding(KEEP, f"Recorded without the {device}.")


def _take(take: Measurements) -> Iterator[Finding]:
    seconds = take.end_s - take.start_s
    planned_s = take.info.protocol.seconds if take.info else None
    interrupted = take.info and all(event.kind != EventKind.STOP for event in take.events)
    ending = "was interrupted" if interrupted else "was stopped"
    if planned_s and seconds < planned_s - _WORTH_A_REMARK_S:
        text = f"The take {ending} after {seconds:.0f} of {planned_s:.0f} s."
        yield Finding(_CUT_SHORT(1 - seconds / planned_s), text)
    elif interrupted:
        yield Finding(REVIEW, f"The take was interrupted after {seconds:.0f} s.")
    if not len(take.windows) and (take.signals or take.frame_times_s):
        yield Finding(REVIEW, "The recording is shorter than one window, so no rate was checked.")


def _files_and_clocks(take: Measurements) -> Iterator[Finding]:
    alignment = take.alignment
    failed = alignment.pulse_check == "failed"
    if failed:
        text = (
            f"The sync check failed: video and oximeter are {alignment.pulse_lag_s:+.2f} s apart."
        )
        yield Finding(RETAKE, text)
    yield from (Finding(REVIEW, error) for error in take.errors)
    if alignment.pulse_check == "corrected":
        text = f"The clocks were {alignment.correction_s:+.2f} s apart; the pulse corrected that."
        yield Finding(KEEP, text)
    elif alignment.pulse_check == "no_answer" and len(take.views) == len(Camera):
        yield Finding(KEEP, f"The pulse could not confirm the sync: {alignment.pulse_reason}.")
    if alignment.recorded and alignment.recorded.cameras and alignment.pulse_check != "agrees":
        if alignment.error_bound_s is None:
            yield Finding(REVIEW, "The phone's clock was not measured, so the sync is unknown.")
        elif alignment.error_bound_s > _LARGEST_CLOCK_ERROR_S:
            yield Finding(REVIEW, f"The sync may be off by {alignment.error_bound_s:.2f} s.")


def _reference(take: Measurements) -> Iterator[Finding]:
    if Signal.BVP not in take.signals:
        yield _missing(take, Device.OXIMETER, "pulse from the oximeter")
        return
    advice = "Check the clip, and keep that hand still and warm."
    spoiled = coverage.spoiled_reference(take)
    causes = dict.fromkeys(s.reason for s in spoiled if coverage.seconds_at_rest(take, [s]))
    what = f"No usable pulse from the oximeter ({', '.join(causes)})"
    by_time = list(_loss(take, spoiled, what, _UNTRUSTED, advice))
    yield from by_time
    pulse, at_rest = take.reference.pulse, take.at_rest
    n_windows, n_irregular = at_rest.sum(), (pulse.irregular & at_rest).sum()
    # An uneven rhythm is the subject's own, and no second take would change it.
    n_untrusted = (~pulse.rates.ok & ~pulse.irregular & at_rest).sum()
    if 2 * n_untrusted > n_windows and all(each.verdict is KEEP for each in by_time):
        text = f"The oximeter's rate cannot be trusted in {n_untrusted} of {n_windows} windows."
        yield Finding(REVIEW, f"{text} {advice}")
    if n_irregular:
        text = f"Uneven beats in {n_irregular} of {n_windows} windows. This is not a diagnosis."
        yield Finding(KEEP, text)


def _belt_and_cuff(take: Measurements) -> Iterator[Finding]:
    devices = take.info.devices if take.info else {}
    if Signal.RR in take.signals:
        missing = coverage.missing_samples(take, Signal.RR)
        yield from _loss(take, missing, "No data from the belt", _BELT_LOST, "Check its cable.")
        if Device.BELT in devices and _rest_s(take) >= 20 and not len(take.breathing.breaths_s):
            yield Finding(REVIEW, "The belt shows no breathing. Check that it is snug.")
    elif Device.BELT in devices:
        yield _missing(take, Device.BELT, "signal from the belt")
    if Device.CUFF in devices and not take.pressures:
        needed = take.info and Device.CUFF in take.info.protocol.devices
        yield Finding(
            REVIEW if needed else KEEP, "There is no blood pressure yet. Measure it, or type it in."
        )


def _videos(take: Measurements) -> Iterator[Finding]:
    if take.alignment.recorded and take.alignment.recorded.videos_on_phone:
        text = "The videos are still on the phone. Connect it, start m3pd-record, and check again."
        yield Finding(REVIEW, text)
        return
    for camera, name in VIDEO_NAMES.items():
        if camera in take.views:
            yield from _video(take, camera, name)
        elif take.info is None and take.views and not _is_from_two_cameras(take):
            yield Finding(KEEP, f"This take has no {name}.")
        else:
            yield _missing(take, Device.PHONE, f"usable {name}")


def _is_from_two_cameras(take: Measurements) -> bool:
    return any("_camera_" in (each.video or "").lower() for each in take.alignment.cameras.values())


def _video(take: Measurements, camera: Camera, name: str) -> Iterator[Finding]:
    times_s, missing = take.frame_times_s[camera], coverage.missing_frames(take, camera)
    gaps = list(_loss(take, missing, f"No {name}", _LOST, "Check the phone's storage and heat."))
    yield from gaps
    if (dropped := coverage.dropped_frames(take, camera)) and all(g.verdict is KEEP for g in gaps):
        due = dropped + len(times_s)
        yield Finding(_DROPPED_FRAMES(dropped / due), f"The {name} lost {dropped} of {due} frames.")
    if len(times_s) > 1 and (rate_hz := 1 / np.median(np.diff(times_s))) < _SLOWEST_VIDEO_HZ:
        yield Finding(REVIEW, f"The {name} has only {rate_hz:.0f} frames a second.")
    by_reason = defaultdict(list)
    for span in take.views[camera].troubles:
        by_reason[Trouble(span.reason)].append(span)
    for trouble, spans in by_reason.items():
        yield from _loss(take, spans, trouble.capitalize(), *_TROUBLES[trouble])


def _pulses(take: Measurements) -> Iterator[Finding]:
    at_rest = take.at_rest
    if (face := take.own_estimate(Camera.FRONT)) and (n := (~face.rates.ok & at_rest).sum()):
        text = f"No clear pulse in the face in {n} of {at_rest.sum()} windows."
        yield Finding(KEEP, f"{text} That is data, and no reason to record again.")
    if (finger := take.own_estimate(Camera.BACK)) is None:
        return
    covered = covered_share(take.views[Camera.BACK].troubles, take.windows) < _SPOILT_SHARE
    if n := (~finger.rates.ok & ~take.reference.pulse.irregular & covered & at_rest).sum():
        verdict = _NO_FINGER_PULSE(n / at_rest.sum())
        advice = "" if verdict is KEEP else " Warm the finger, press lightly and keep it still."
        text = f"No clear pulse in the fingertip in {n} of {at_rest.sum()} windows.{advice}"
        yield Finding(verdict, text)
    apart_bpm = abs(finger.rates.bpm - take.trusted_bpm)[finger.rates.ok & take.reference.rates.ok]
    if len(apart_bpm) and (typical_bpm := np.median(apart_bpm)) > _DISAGREEING_BPM:
        text = f"The fingertip and the oximeter differ by {typical_bpm:.0f} bpm."
        yield Finding(REVIEW, f"{text} Check that both are of this subject and this take.")


def _events(take: Measurements) -> Iterator[Finding]:
    faults = defaultdict(list)
    for event in take.events:
        if event.kind == EventKind.FAULT:
            faults[event.source].append(event)
        elif event.kind == EventKind.SUSPEND:
            yield Finding(REVIEW, "The computer fell asleep during the take.")
        elif event.kind == EventKind.OVERRIDE:
            yield Finding(KEEP, f"Started despite a warning: {event.text}")
    for source, events in faults.items():
        count = "A fault" if len(events) == 1 else f"{len(events)} faults"
        seconds = sum((event.end_s or event.start_s) - event.start_s for event in events)
        text = f"{count} of the {source or 'rig'}, for {seconds:.0f} s: {events[0].text}"
        yield Finding(REVIEW, text)
