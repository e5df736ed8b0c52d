"""What the sensors' bytes mean."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class PulseSample:
    wave: int
    """0 to 127, rising with the pulse; meaningless without a finger."""
    finger_in: bool


@dataclass(frozen=True, slots=True)
class Vitals:
    """Once a second from a HID oximeter, and after every `PulseSample` from the others."""

    pulse_bpm: int | None
    spo2_percent: int | None


@dataclass(frozen=True, slots=True)
class ReportEnd:
    """Closes a HID oximeter's report, which comes steadily with two or three samples in it."""


@dataclass(frozen=True, slots=True)
class BreathSample:
    value: int
    clipped: bool
    """At either end of the belt's range."""
    junk: bool
    """No measurement, though it takes a sample's place in time."""


@dataclass(frozen=True, slots=True)
class CuffReading:
    systolic_mmhg: int
    diastolic_mmhg: int
    pulse_bpm: int


@dataclass(frozen=True, slots=True)
class CuffError:
    code: int | None
    """The cuff's error number; None if it gave none, but values that are blank or impossible."""


@dataclass(frozen=True, slots=True)
class Skipped:
    """Line noise or damaged frames, reported just before the next whole frame."""

    n_bytes: int


Reading = PulseSample | Vitals | ReportEnd | BreathSample | CuffReading | CuffError | Skipped


class Decoder(Protocol):
    def feed(self, data: bytes) -> list[Reading]:
        """The readings that `data` completes. How the bytes are split changes nothing."""
