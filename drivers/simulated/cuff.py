"""An OMRON cuff that sends a line in any of the three formats after each measurement."""

import math
from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Literal

from m3pd.drivers.simulated.cables import Transport
from m3pd.drivers.simulated.device import SimulatedDevice, now_s

_LINES = {
    "fields": "{at:%Y,%m,%d,%H,%M},{nobody:20},{error},{sys:>3},{dia:>3},{pulse:>3},0\r\n",
    "bp": "bp,{nobody:9>20},{at:%Y/%m/%d,%H:%M},{sys:0>3},{mean:0>3},{dia:0>3},{pulse:0>3},0\r",
    "stx": "\x02ID{nobody:9>8}B{at:%y/%m/%d/%H:%M} {sys:0>3} {dia:0>3} {pulse:0>3} \x03",
}


class SimulatedCuff(SimulatedDevice):
    def __init__(
        self,
        blood_pressure: Callable[[float], tuple[int, int, int]],
        *,
        line_format: Literal["fields", "bp", "stx"] = "fields",
        transport: Transport = "socket",
    ) -> None:
        """`blood_pressure` gives systolic, diastolic and pulse at a time in host seconds."""
        super().__init__(transport, {})
        self._blood_pressure = blood_pressure
        self._template = _LINES[line_format]
        self._outbox: deque[bytes] = deque()

    def measure(self) -> None:
        systolic, diastolic, pulse = self._blood_pressure(now_s())
        mean = round((systolic + 2 * diastolic) / 3)
        self._send_line(error=0, sys=systolic, mean=mean, dia=diastolic, pulse=pulse)

    def fail(self, code: int) -> None:
        """Only the "fields" format has room for the code."""
        self._send_line(error=code, sys="", mean="", dia="", pulse="")

    def send(self, data: bytes) -> None:
        """Send captured bytes, as soon as a program has the port open."""
        self._outbox.append(data)

    def _send_line(self, **values: int | str) -> None:
        self.send(self._template.format(at=datetime.now(), nobody="", **values).encode())

    def _produce(self, until_s: float) -> bytes:
        return self._outbox.popleft() if self._outbox and self._cable.host_present else b""

    def _next_due_s(self) -> float:
        return math.inf

    def _power_on(self) -> None:
        self._outbox.clear()
