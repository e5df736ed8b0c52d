"""Everything that m3pd ever sends to a sensor, and the line it is sent on."""

from dataclasses import dataclass

from m3pd.drivers.decoders.belt import belt_frame
from m3pd.drivers.decoders.oximeter import hid_frame
from m3pd.drivers.lines import Line
from m3pd.drivers.wires import FRAMED, HID, LEGACY, UNFRAMED, V7, Wire
from m3pd.sync.errors import M3pdError

HID_REPORT_BYTES = 64
HIGHEST_BELT_GAIN = 16


def _hid(*body: int) -> bytes:
    return hid_frame(bytes(body)).ljust(HID_REPORT_BYTES, b"\0")


def _v7(opcode: int) -> bytes:
    return bytes([0x7D, 0x81, opcode]).ljust(9, b"\x80")


HID_START_WAVE = _hid(0x9B, 0x00)
HID_START_VITALS = _hid(0x9B, 0x01)
HID_KEEP_ALIVE = _hid(0x9A)
HID_STOP = _hid(0x9B, 0x7F)
V7_START = _v7(0xA1)
V7_KEEP_ALIVE = _v7(0xAF)
V7_STOP = _v7(0xA2)
FRAMED_START = belt_frame(0xA0)
FRAMED_STOP = belt_frame(0xA1)
UNFRAMED_IDENTIFY = b"\x20\x31"
UNFRAMED_START = b"\x20\x32"
UNFRAMED_STOP = b"\x20\x33"


@dataclass(frozen=True, slots=True)
class Dialogue:
    """How to keep one kind of device streaming."""

    wire: Wire
    line: Line
    start: tuple[bytes, ...] = ()
    keep_alive: tuple[bytes, ...] = ()
    stop: tuple[bytes, ...] = ()
    start_echo: bytes = b""
    """An answer to the start that a decoder could not tell from samples."""


def dialogues(belt_gain: int) -> dict[Wire, Dialogue]:
    if not 0 <= belt_gain <= HIGHEST_BELT_GAIN:
        raise M3pdError(f"The belt has no gain {belt_gain}. Choose 0 to {HIGHEST_BELT_GAIN}.")
    fast = Line(115200)
    known = (
        Dialogue(HID, fast, (HID_START_WAVE, HID_START_VITALS), (HID_KEEP_ALIVE,), (HID_STOP,)),
        Dialogue(V7, fast, (V7_START,), (V7_KEEP_ALIVE,), (V7_STOP,)),
        Dialogue(LEGACY, Line(19200, parity="O")),
        Dialogue(FRAMED, fast, (belt_frame(0xA4, belt_gain), FRAMED_START), (), (FRAMED_STOP,)),
        Dialogue(UNFRAMED, Line(9600), (UNFRAMED_START,), (), (UNFRAMED_STOP,), UNFRAMED_START),
    )
    return {dialogue.wire: dialogue for dialogue in known}
