"""The real face's take, as it is and as it might have gone."""

import shutil

import cv2
import numpy as np

from m3pd.tools.takes.find import find_takes
from m3pd.tools.video.decode import decode_frames, upright_image
from support.foreign_takes import frame_times_s, write_video


def real_face_take(real_data, study, change=None):
    """A copy with the high-quality video. `change(picture, time_s)` alters each frame."""
    source, folder = real_data / "physrecorder", study / "p001" / "v01"
    folder.mkdir(parents=True)
    for name in ("BVP.csv", "frames_timestamp.csv"):
        shutil.copyfile(source / "p001" / "v01" / name, folder / name)
    video = source / "face_high_quality.mp4"
    if change is None:
        shutil.copyfile(video, folder / "video_face.mp4")
    else:
        pictures = map(upright_image, decode_frames(video))
        write_video(
            folder / "video_face.mp4", frame_times_s(602), lambda n: change(next(pictures), n / 30)
        )
    return find_takes(folder)[0]


_RANDOM = np.random.default_rng(0)
_SHAKE_HZ = np.array([0.15, 0.4, 0.9, 1.7, 3.0, 8.0]) * _RANDOM.uniform(0.8, 1.2, (6, 6))
_SHAKE_PHASES = _RANDOM.uniform(0, 2 * np.pi, (6, 6))


def shaken(picture, time_s):
    """Sway of 20 px, 8 degrees and 5% of zoom, with tremor, part of it at a pulse's rates."""
    waves = np.sin(2 * np.pi * _SHAKE_HZ * time_s + _SHAKE_PHASES)
    x, y, turn, zoom, *tilt = waves @ [1, 0.5, 0.2, 0.1, 0.05, 0.03]
    height, width = picture.shape[:2]
    move = np.vstack([cv2.getRotationMatrix2D((0, 0), 8 * turn, 1 + 0.05 * zoom), [0, 0, 1]])
    move[:2, 2], move[2, :2] = (20 * x, 20 * y), 2e-4 * np.array(tilt)
    centre = np.array([[1, 0, width / 2], [0, 1, height / 2], [0, 0, 1]])
    matrix = centre @ move @ np.linalg.inv(centre)
    return cv2.warpPerspective(picture, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)
