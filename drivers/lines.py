"""Serial line settings."""

import re
from typing import NamedTuple

from m3pd.sync.errors import M3pdError


class Line(NamedTuple):
    baud: int
    data_bits: int = 8
    parity: str = "N"
    stop_bits: int = 1


def parse_line(text: str) -> Line:
    """Read "2400 7E1", "2400,7,e,1" or "2400", which means 8N1."""
    match = re.fullmatch(
        r"\s*([1-9]\d{2,5})(?:[\s,/:-]+([78])[\s,/-]*([NEO])[\s,/-]*([12]))?\s*", text.upper()
    )
    if not match:
        raise M3pdError(
            f'"{text}" is not a serial line setting. Give the baud rate, data bits, parity and '
            'stop bits, as in "9600 8N1" or "2400 7E1".'
        )
    baud, data_bits, parity, stop_bits = match.groups()
    return Line(int(baud), int(data_bits or 8), parity or "N", int(stop_bits or 1))
