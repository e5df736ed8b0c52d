"""Deriving a take's timed files from its raw log."""

import numpy as np

from m3pd.sync.errors import M3pdError
from m3pd.sync.layout import FRAME_COLUMNS, Device, TakeFolder
from m3pd.sync.records import ClockProbe, Event, EventKind, PhoneRecording
from m3pd.sync.take_info import TakeInfo
from m3pd.tools.recorded.derived import Derived
from m3pd.tools.recorded.events import Span, has_stop, logged_spans, write_events, write_pressures
from m3pd.tools.recorded.footage import Footage, largest_bound_s, wall_clock_error_s
from m3pd.tools.recorded.labels import WAVEFORMS, SensorLabels
from m3pd.tools.recorded.messages import Messages
from m3pd.tools.recorded.number_tables import write_table
from m3pd.tools.recorded.slots import Slots
from m3pd.tools.recorded.take_log import TakeLog
from m3pd.tools.recorded.videos import require_take_info, store_reel

_SENSOR_METHOD = "samples: lower envelope of arrivals"
_FRAME_METHOD = "frames: middle of exposure, by four-timestamp probes of the phone's clock"


def derive_take(take: TakeFolder, out: TakeFolder) -> Derived:
    """Write the label files, events, videos and frame times of `take` into `out`.

    If the videos cannot be made, everything else is written before the M3pdError is raised.
    """
    info = require_take_info(take)
    if not take.raw.is_dir():
        raise M3pdError(
            f"{take.raw} is missing, so nothing can be derived. Restore it from a backup."
        )
    log = TakeLog(take, info.started)
    derived = Derived(
        method=_SENSOR_METHOD,
        interrupted=not has_stop(log.messages),
        phone_wall_clock_error_s=wall_clock_error_s(log.messages.of(ClockProbe)),
        videos_on_phone=bool(log.messages.of(PhoneRecording)) and not take.phone_files.exists(),
    )
    derived.warnings += _log_warnings(log, derived)
    spans = logged_spans(log.messages, log.cuff, log.last_ns)
    write_pressures(out, log.messages, log.cuff)
    for device in WAVEFORMS:
        if device in info.devices or device in log.connections:
            spans += _derive_samples(device, log.connections.pop(device, []), out, derived)
    try:
        if take.phone_files.exists():
            _derive_frames(take, out, info, log.messages, derived)
    finally:
        derived.gaps.sort(key=lambda gap: gap.start)
        spans += [Span(g.start, g.end, Event(EventKind.GAP, g.source)) for g in derived.gaps]
        write_events(out, spans)
    return derived


def _derive_samples(
    device: Device, connections: list[Slots], out: TakeFolder, derived: Derived
) -> list[Span]:
    labels = SensorLabels(device, connections)
    derived.sensors[device] = labels.timing
    derived.gaps += labels.gaps
    derived.warnings += labels.warnings
    return labels.write(out)


def _derive_frames(
    take: TakeFolder, out: TakeFolder, info: TakeInfo, messages: Messages, derived: Derived
) -> None:
    footage = Footage(take, messages)
    for reel in footage.reels:
        store_reel(reel, take, out, info)
        frames = np.arange(len(reel.unix_us))
        write_table(out.frame_times(reel.camera), FRAME_COLUMNS, (frames, reel.unix_us))
        derived.cameras[reel.camera] = reel.timing()
        derived.gaps += reel.gaps()
    derived.method += f"; {_FRAME_METHOD}"
    derived.error_bound_s = largest_bound_s([c.error_bound_s for c in derived.cameras.values()])
    derived.phone_drift_ppm = footage.drift_ppm
    derived.warnings += footage.warnings


def _log_warnings(log: TakeLog, derived: Derived) -> list[str]:
    warnings = []
    if derived.interrupted:
        warnings.append("The take was interrupted. Its files hold what had reached the log.")
    if log.holes:
        warnings.append(f"The raw log is damaged: {log.holes} of its lines cannot be read.")
    warnings += [
        f"Some of the {device}'s bytes cannot be decoded: the log line that names their "
        "protocol is lost."
        for device in sorted(log.unread)
    ]
    if derived.videos_on_phone:
        warnings.append("The videos are still on the phone. Connect it and start m3pd-record.")
    return warnings
