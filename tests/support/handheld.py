"""Videos made from pictures, and the movement of a phone in a hand."""

import av
import cv2
import numpy as np


def write_video(path, pictures, *, quality=14, rotation_deg=0):
    """H.264 at 30 Hz. `rotation_deg` is the tag: how far anticlockwise a player turns it."""
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", 30, {"preset": "ultrafast", "crf": str(quality)})
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.height, stream.width = picture.shape[:2]
                stream.set_display_rotation(rotation_deg)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def shaken(pictures, seed=0):
    """Sway of 20 px, 8 degrees and 5% of zoom, with tremor, part of it at a pulse's rates."""
    random = np.random.default_rng(seed)
    hz = np.array([0.15, 0.4, 0.9, 1.7, 3.0, 8.0]) * random.uniform(0.8, 1.2, (6, 6))
    phases = random.uniform(0, 2 * np.pi, hz.shape)
    for number, picture in enumerate(pictures):
        waves = np.sin(2 * np.pi * hz * number / 30 + phases) @ [1, 0.5, 0.2, 0.1, 0.05, 0.03]
        x, y, turn, zoom, *tilt = waves
        height, width = picture.shape[:2]
        move = np.vstack([cv2.getRotationMatrix2D((0, 0), 8 * turn, 1 + 0.05 * zoom), [0, 0, 1]])
        move[:2, 2], move[2, :2] = (20 * x, 20 * y), 2e-4 * np.array(tilt)
        centre = np.array([[1, 0, width / 2], [0, 1, height / 2], [0, 0, 1]])
        matrix = centre @ move @ np.linalg.inv(centre)
        yield cv2.warpPerspective(picture, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)
