"""Every protocol that a sensor may speak, by the name that the raw log gives it."""

from collections.abc import Callable
from dataclasses import dataclass

from m3pd.drivers.decoders.belt import FramedBeltDecoder, UnframedBeltDecoder
from m3pd.drivers.decoders.cuff import cuff_decoder
from m3pd.drivers.decoders.oximeter import HidDecoder, legacy_decoder, v7_decoder
from m3pd.drivers.readings import Decoder
from m3pd.sync.layout import Device


@dataclass(frozen=True, slots=True)
class Wire:
    name: str
    device: Device
    sample_rate_hz: float
    """Nominal; 0 for the cuff."""
    sample_bytes: int
    """The length of a frame that holds one sample; 0 for the cuff."""
    _new_decoder: Callable[[bool], Decoder]

    def decoder(self, from_first_byte: bool) -> Decoder:
        """`from_first_byte` is False if the device was already streaming, and so is warmed up."""
        return self._new_decoder(from_first_byte)


HID = Wire("cms50e-hid", Device.OXIMETER, 59.1, 6, lambda _: HidDecoder())
V7 = Wire("cms50e-v7", Device.OXIMETER, 60, 9, lambda _: v7_decoder())
LEGACY = Wire("cms50e-legacy", Device.OXIMETER, 60, 5, lambda _: legacy_decoder())
FRAMED = Wire("hkh11c-framed", Device.BELT, 50, 7, FramedBeltDecoder)
UNFRAMED = Wire("hkh11c-unframed", Device.BELT, 50, 1, UnframedBeltDecoder)
OMRON = Wire("omron", Device.CUFF, 0, 0, lambda _: cuff_decoder())

WIRES = {wire.name: wire for wire in (HID, V7, LEGACY, FRAMED, UNFRAMED, OMRON)}
