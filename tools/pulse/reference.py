"""The reference pulse, from the oximeter's wave."""

from collections.abc import Sequence
from dataclasses import dataclass

from m3pd.sync.arrays import Floats
from m3pd.tools.pulse.estimate import Pulse, read_pulse
from m3pd.tools.pulse.filters import resample
from m3pd.tools.pulse.rates import WindowRates
from m3pd.tools.pulse.spans import Span, spans_where

REFERENCE_RATE_HZ = 60.0


@dataclass(frozen=True)
class Reference:
    pulse: Pulse
    untrusted: list[Span]

    @property
    def rates(self) -> WindowRates:
        return self.pulse.rates


def reference_pulse(
    times_s: Floats,
    bvp: Floats,
    windows: Floats,
    device_hr: Floats | None = None,
    cuff_times_s: Sequence[float] | Floats = (),
) -> Reference:
    signal = resample(times_s, bvp, REFERENCE_RATE_HZ)
    return Reference(
        read_pulse(signal, windows), spans_where(signal.times_s, ~signal.known, "finger out")
    )
