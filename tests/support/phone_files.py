"""A plain film for the simulated phone, and reading back what a phone wrote."""

import csv

import av
import numpy as np


def grey_film(camera, t_s):
    return np.full((64, 36, 3), 100 + int(t_s * 30) % 50, np.uint8)


def whole_rows(path):
    """Without a last row that was cut."""
    return list(csv.DictReader(path.read_text().split("\n")[:-1]))


def decode_listed_frames(folder, camera):
    """The pictures, as they lie on the sensor, of the frames that the frame log lists."""
    rows = whole_rows(folder.frames(camera))
    stream = folder.stream(camera).read_bytes()
    decoder = av.CodecContext.create("h264", "r")
    decoder.extradata = stream[: int(rows[0]["offset"])]
    packets = [av.Packet(stream[int(row["offset"]) :][: int(row["size"])]) for row in rows]
    frames = [frame for packet in [*packets, None] for frame in decoder.decode(packet)]
    return [frame.to_ndarray(format="rgb24") for frame in frames]
