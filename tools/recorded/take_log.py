"""One pass over a take's raw log, decoding the sensors' bytes on the way."""

from collections.abc import Callable

from m3pd.drivers.readings import CuffError, CuffReading, Decoder
from m3pd.drivers.recognise import Recogniser, is_wave
from m3pd.drivers.wires import OMRON, UNFRAMED, WIRES
from m3pd.sync.errors import M3pdError
from m3pd.sync.layout import Device, TakeFolder
from m3pd.sync.rawlog import Chunk, LogReader
from m3pd.sync.records import Opened
from m3pd.tools.recorded.messages import Messages
from m3pd.tools.recorded.slots import Slots, new_slots

_CHUNKS_TO_RECOGNISE = 100


class TakeLog:
    def __init__(self, take: TakeFolder) -> None:
        self.messages = Messages()
        self.connections: dict[Device, list[Slots]] = {}
        self.cuff: list[tuple[int, CuffReading | CuffError]] = []
        self.holes = 0
        """Damaged lines, not counting the cut one that a crash leaves at the end."""
        self.unread: dict[Device, list[tuple[int, bytes]]] = {}
        """The first chunks of devices whose protocol neither the log nor their bytes reveal."""
        self.last_ns = 0
        self._take = take
        self._feeds: dict[Device, Callable[[int, bytes], None]] = {}
        self._cuff_decoder: Decoder = OMRON.decoder(from_first_byte=False)

        reader = LogReader(take)
        for at_ns, content in reader:
            if reader.damaged_lines > self.holes:
                self.holes = reader.damaged_lines
                self._mark_hole()
            if at_ns > self.last_ns:
                self.last_ns = at_ns
            if isinstance(content, Chunk):
                if feed := self._feeds.get(content.device):
                    feed(at_ns, content.data)
                else:
                    self._adopt(at_ns, content)
            elif isinstance(content, Opened):
                self._open(at_ns, content)
            else:
                self.messages.append((at_ns, content))

    def _open(self, at_ns: int, opened: Opened) -> None:
        if (wire := WIRES.get(opened.wire)) is None:
            raise M3pdError(
                f"The log in {self._take.raw} has bytes of the unknown kind {opened.wire!r}. "
                "Upgrade m3pd."
            )
        if wire.device is Device.CUFF:
            self._cuff_decoder = wire.decoder(opened.from_first_byte)
            self._feeds[opened.device] = self._feed_cuff
        else:
            slots = new_slots(wire, opened.from_first_byte, at_ns)
            self.connections.setdefault(opened.device, []).append(slots)
            self._feeds[opened.device] = slots.feed

    def _adopt(self, at_ns: int, chunk: Chunk) -> None:
        """The line that named this device's protocol is lost, so tell it from the bytes."""
        held = self.unread.setdefault(chunk.device, [])
        if len(held) >= _CHUNKS_TO_RECOGNISE:
            return
        held.append((at_ns, chunk.data))
        data = b"".join(data for _, data in held)
        wire = Recogniser().feed(data)
        if wire is None and len(data) >= _CHUNKS_TO_RECOGNISE and is_wave(data):
            wire = UNFRAMED
        if wire and wire.device is chunk.device:
            self._open(held[0][0], Opened(chunk.device, wire.name, "", from_first_byte=False))
            for timed in self.unread.pop(chunk.device):
                self._feeds[chunk.device](*timed)

    def _mark_hole(self) -> None:
        """A damaged line may have been any device's."""
        for connections in self.connections.values():
            connections[-1].mark_hole()
        self._cuff_decoder = OMRON.decoder(from_first_byte=False)

    def _feed_cuff(self, at_ns: int, data: bytes) -> None:
        readings = self._cuff_decoder.feed(data)
        self.cuff += [(at_ns, r) for r in readings if isinstance(r, CuffReading | CuffError)]
