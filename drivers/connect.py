"""From a device and an address to a streaming connection."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from m3pd.drivers.claims import Claim
from m3pd.drivers.commands import Dialogue, dialogues
from m3pd.drivers.connection import Connection
from m3pd.drivers.errors import DeviceError
from m3pd.drivers.identify import Identification
from m3pd.drivers.lines import parse_line
from m3pd.drivers.ports import HidPort, Port, SerialPort, bridge_addresses, hid_oximeter_paths
from m3pd.drivers.wires import HID, LEGACY, OMRON, Wire
from m3pd.sync.layout import Device

__all__ = ["Connection", "DeviceError", "connect"]

_CHECKS = {
    Device.OXIMETER: "Switch it on with a finger in, and connect it with its own cable.",
    Device.BELT: "Check that it is plugged in.",
}

_Dialogues = dict[Wire, Dialogue]


class _NotHereError(DeviceError):
    """The port works, but the wanted device is not on it."""


def connect(
    device: Device, address: str, *, belt_gain: int = 1, cuff_line: str = "9600 8N1"
) -> Connection:
    """Start the device at `address`: a port, a pyserial URL, "auto" or, for the oximeter, "hid".

    Raises `DeviceError` if it cannot be reached now. Threads may connect at the same time.
    """
    keyword = address.lower()
    if keyword == "hid" and device is not Device.OXIMETER:
        raise DeviceError(f"The {device} is not a HID device. Name its serial port.")
    if device is Device.CUFF:
        return _connect_cuff(address, Dialogue(OMRON, parse_line(cuff_line)))
    known = dialogues(belt_gain)
    if keyword in ("auto", "hid"):
        return _search(device, known, serial_too=keyword == "auto")
    claim = Claim(address)
    claim.expect(device)
    with claim.probing():
        port = SerialPort(device, address, known[LEGACY].line)
        return _identify(port, claim, known, Identification.by_starting)


def _connect_cuff(address: str, dialogue: Dialogue) -> Connection:
    if address.lower() == "auto":
        raise DeviceError("A cuff answers no query, so it cannot be searched for. Name its port.")
    claim = Claim(address)
    claim.expect(Device.CUFF)
    with claim.probing():
        return Connection(SerialPort(Device.CUFF, address, dialogue.line), claim, dialogue, [])


def _search(device: Device, known: _Dialogues, *, serial_too: bool) -> Connection:
    attempts: list[Callable[[], Connection]] = []
    if device is Device.OXIMETER:
        attempts += [partial(_try_hid, path, known) for path in hid_oximeter_paths()]
    if serial_too:
        bridges = sorted(bridge_addresses(), key=lambda address: Claim(address).owner is not device)
        attempts += [
            partial(_try_bridge, device, address, known)
            for address in bridges
            if Claim(address).owner in (None, device)
        ]
    obstacles = []
    for attempt in attempts:
        try:
            return attempt()
        except _NotHereError:
            continue
        except DeviceError as error:
            obstacles.append(str(error))
    raise DeviceError(" ".join([f"No {device} was found.", *(obstacles or [_CHECKS[device]])]))


def _try_hid(path: bytes, known: _Dialogues) -> Connection:
    claim = Claim(os.fsdecode(path))
    with claim.probing():
        return _identify(HidPort(path), claim, known, lambda unknown: unknown.start(HID))


def _try_bridge(device: Device, address: str, known: _Dialogues) -> Connection:
    claim = Claim(address)
    with ExitStack() as stack:
        try:
            stack.enter_context(claim.probing())
        except DeviceError as error:  # the other device's thread found its own while this waited
            raise _NotHereError from error
        if claim.owner not in (None, device):
            raise _NotHereError
        port = SerialPort(device, address, known[LEGACY].line)
        return _identify(port, claim, known, Identification.by_asking)


def _identify(
    port: Port, claim: Claim, known: _Dialogues, method: Callable[[Identification], Wire | None]
) -> Connection:
    device, address = port.device, port.address
    with ExitStack() as on_failure:
        on_failure.callback(port.close)
        identification = Identification(port, known)
        wire = method(identification)
        if wire is None:
            raise _NotHereError(
                f"What {address} sends is not from the {device}. Choose another port."
                if identification.heard_anything
                else f"The {device} does not answer on {address}. {_CHECKS[device]} "
                "If that is so, it is on another port."
            )
        claim.expect(wire.device)
        if wire.device is not device:
            raise _NotHereError(
                f"{address} is the {wire.device}, not the {device}. Choose another port."
            )
        connection = Connection(port, claim, known[wire], identification.finish(wire))
        on_failure.pop_all()
        return connection
