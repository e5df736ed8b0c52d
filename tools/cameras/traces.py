"""What is kept of each view: a few numbers per frame, NaN where there was nothing to see."""

from collections.abc import Generator, Iterable, Sequence

import numpy as np

from m3pd.sync.arrays import Bools, Floats
from m3pd.tools.cameras.clips import ClipSpec, Crop
from m3pd.tools.cameras.crops import FaceCropper, whole_frame
from m3pd.tools.cameras.finger import mean_colour
from m3pd.tools.cameras.planes import Planes
from m3pd.tools.face.follow import Glide, Sighting, SteadyViews, follow_face
from m3pd.tools.face.landmarks import FaceTracker
from m3pd.tools.face.model_files import FaceModel
from m3pd.tools.face.pose import pose_of
from m3pd.tools.face.regions import REGIONS, region_colours
from m3pd.tools.face.sampling import coarse_grid
from m3pd.tools.face.warp import STILL_SHARE
from m3pd.tools.pulse.finger import unevenness

Crops = Generator[Sequence[Crop], None, None]
"""Per frame, a crop for each clip spec."""

_UNEVENNESS_EVERY_FRAMES = 6
_UNEVENNESS_SIDE = 16


class FingerTrace:
    def __init__(self, n_frames: int) -> None:
        self.rgb: Floats = np.full((n_frames, 3), np.nan)
        self.unevenness: Floats = np.full(n_frames, np.nan)

    def read(self, frames: Iterable[Planes], turns: int, specs: Sequence[ClipSpec]) -> Crops:
        """Fill the trace as the crops are drawn."""
        sides = [spec.finger_side for spec in specs if spec.finger_side]
        for number, planes in enumerate(frames):
            self.rgb[number] = mean_colour(planes)
            if number % _UNEVENNESS_EVERY_FRAMES == 0:
                detail = unevenness(coarse_grid(planes.channels[0], _UNEVENNESS_SIDE))
                self.unevenness[number : number + _UNEVENNESS_EVERY_FRAMES] = detail
            yield [Crop(whole_frame(planes, side, turns)) for side in sides]


class FaceTrace:
    def __init__(self, n_frames: int, model: FaceModel | None) -> None:
        self.region_rgb: Floats = np.full((n_frames, len(REGIONS), 3), np.nan)
        self.pose_deg: Floats = np.full((n_frames, 3), np.nan, np.float32)
        """Yaw, pitch and roll."""
        self.brightness: Floats = np.full(n_frames, np.nan, np.float32)
        """The whole frame's brightest channel, from 0 to 255."""
        self.most_frontal: tuple[Planes, Sighting] | None = None
        self._model = model

    @property
    def found(self) -> Bools:
        return np.asarray(np.isfinite(self.pose_deg[:, 0]))

    def read(self, frames: Iterable[Planes], turns: int, specs: Sequence[ClipSpec]) -> Crops:
        """Fill the trace as the crops are drawn."""
        tracker = FaceTracker(self._model, turns) if self._model else None
        croppers = [FaceCropper(spec, spec.face_side, turns) for spec in specs if spec.face_side]
        steady_views, poses, first = SteadyViews(STILL_SHARE), Glide(), 0
        for stretch in follow_face(frames, tracker):
            face, n_frames = stretch.face, len(stretch.frames)
            part = slice(first, first := first + n_frames)
            self.brightness[part] = mean_colour(stretch.frames[-1]).max()
            if face:
                self.pose_deg[part] = poses(np.array(pose_of(face.rotation)), n_frames)
                best = self.most_frontal
                if best is None or face.rotation[2, 2] > best[1].rotation[2, 2]:
                    self.most_frontal = stretch.frames[-1], face
            else:
                poses = Glide()
            if views := steady_views(face.anchors if face else None, n_frames):
                self.region_rgb[part] = list(map(region_colours, stretch.frames, views))
            crops = [crop(stretch) for crop in croppers]
            yield from ([each[index] for each in crops] for index in range(n_frames))
