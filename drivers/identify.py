"""Working out what is on a port, without losing any of its samples.

Both ways begin by listening at the legacy oximeter's speed, since it streams unprompted and a
garbled command could switch it to another mode. A port that the user named is then sent the start
commands of the wanted device. Any other is sent only harmless queries until one is answered.
"""

import re
import time

from m3pd.drivers.commands import FRAMED_STOP, UNFRAMED_IDENTIFY, UNFRAMED_STOP, V7_STOP, Dialogue
from m3pd.drivers.ports import Arrival, Port
from m3pd.drivers.recognise import FEWEST_WAVE_SAMPLES, Recogniser, is_wave, leads_into
from m3pd.drivers.wires import FRAMED, HID, LEGACY, UNFRAMED, V7, Wire
from m3pd.sync.layout import Device

_LISTEN_S = 0.15
_ANSWER_S = 0.3
_LAST_ANSWER_S = 1.0
_RECOGNISE_S = 0.3
"""From a stream's first byte: long enough for any framed protocol to show itself."""

_STARTS = {Device.OXIMETER: (V7, HID), Device.BELT: (FRAMED, UNFRAMED)}
_QUERIES = (
    (V7, (V7_STOP,), re.compile(rb"\x0c\x80\Z")),
    (FRAMED, (FRAMED_STOP,), re.compile(re.escape(FRAMED_STOP) + rb"\Z")),
    (UNFRAMED, (UNFRAMED_STOP, UNFRAMED_IDENTIFY), re.compile(rb"(?s)\x20(\x33|\x31....)\Z")),
)


class Identification:
    """One conversation with an unknown device. Each step returns its wire once that is known."""

    def __init__(self, port: Port, dialogues: dict[Wire, Dialogue]) -> None:
        self._port = port
        self._dialogues = dialogues
        self._recogniser = Recogniser()
        self._heard: list[list[Arrival]] = [[]]  # one list for each line speed tried
        self.heard_anything = False
        self._line = dialogues[LEGACY].line
        self._started: set[Wire] = set()

    def by_starting(self) -> Wire | None:
        first, last = _STARTS[self._port.device]
        return self._listen(_LISTEN_S) or self.start(first, _ANSWER_S) or self.start(last)

    def by_asking(self) -> Wire | None:
        if wire := self._listen(_LISTEN_S):
            return wire
        for asked, queries, answer in _QUERIES:
            self._use_line_of(asked)
            self._port.send(queries)
            if wire := self._listen(_ANSWER_S, None if asked is UNFRAMED else answer):
                return wire
            heard = _joined(self._heard[-1])
            if V7_STOP in heard:  # it echoes everything, so its answers prove nothing
                return None
            if answer.search(heard):
                self._heard = [[]]  # it has stopped, and an answer is not a sample
                return self.start(asked) if asked.device is self._port.device else asked
        return None

    def start(self, wire: Wire, wait_s: float = _LAST_ANSWER_S) -> Wire | None:
        self._use_line_of(wire)
        if wire is UNFRAMED and any(self._heard):
            # If it is streaming already, the echo of a start would be lost among its samples.
            if found := self._listen_for_wave(_ANSWER_S):
                self._started.add(wire)
                return found
            self._heard = [[]]
        self._send_start(wire)
        return self._listen_for_wave(wait_s) if wire is UNFRAMED else self._listen(wait_s)

    def finish(self, wire: Wire) -> list[Arrival]:
        """Leave the device streaming on its own line, and return its stream so far."""
        *before, stream = [arrivals for arrivals in self._heard if arrivals]
        while before and leads_into(wire, _joined(before[-1]), _joined(stream)):
            stream = before.pop() + stream
        self._port.set_line(self._dialogues[wire].line)
        if wire not in self._started:
            self._send_start(wire)
        return stream

    def _send_start(self, wire: Wire) -> None:
        dialogue = self._dialogues[wire]
        self._port.send(dialogue.start, dialogue.start_echo)
        self._started.add(wire)

    def _use_line_of(self, wire: Wire) -> None:
        line = self._dialogues[wire].line
        if line != self._line:
            self._port.set_line(line)
            self._line = line
            if self._heard[-1]:  # bytes that were read at the old speed may still be on their way
                self._hear()
                self._hear()
            self._heard.append([])

    def _hear(self) -> Wire | None:
        arrivals = self._port.read()
        self._heard[-1] += arrivals
        self.heard_anything |= bool(arrivals)
        return self._recogniser.feed(_joined(arrivals))

    def _listen(self, wait_s: float, until: re.Pattern[bytes] | None = None) -> Wire | None:
        """Wait up to `wait_s` for a first byte, and from then on long enough to recognise it."""
        deadline = time.monotonic() + wait_s
        heard = self._heard[-1]
        n_before = len(heard)
        while True:
            last_chance = time.monotonic() >= deadline  # this thread may have been held up
            was_silent = len(heard) == n_before
            if wire := self._hear():
                return wire
            if until and until.search(_joined(heard)):
                return None
            if was_silent and len(heard) > n_before:
                deadline = time.monotonic() + _RECOGNISE_S
            elif last_chance:
                return None

    def _listen_for_wave(self, wait_s: float) -> Wire | None:
        wire = self._listen(wait_s)
        if not wire and 0 < len(_joined(self._heard[-1])) < FEWEST_WAVE_SAMPLES:
            wire = self._listen(wait_s)
        return wire or (UNFRAMED if is_wave(_joined(self._heard[-1])) else None)


def _joined(arrivals: list[Arrival]) -> bytes:
    return b"".join(data for _, data in arrivals)
