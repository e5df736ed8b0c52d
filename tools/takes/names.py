"""How other recorders name their files. Letter case never matters."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from m3pd.sync.layout import CAMERA_FOLDER_PREFIX, CAMERA_STAMP_FORMAT, Camera

_VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv")
_META_SUFFIXES = (".txt", ".csv")
_RELEASE_FOLDER = re.compile(r"dualcamera_(\d{13})(?:_(\d{13}))?", re.IGNORECASE)
_RELEASE_LABELS_FOLDER = re.compile(r".*spo2_rr_data", re.IGNORECASE)
_PAPER_STAMP = re.compile(r"\d{8}_\d{6}")
_BACK_WORDS = re.compile(r"back|rear|finger", re.IGNORECASE)
_FRONT_WORDS = re.compile(r"front|face", re.IGNORECASE)


def visible(folder: Path) -> list[Path]:
    """What `folder` holds, less scratch files and the `._` twins that macOS leaves."""
    if not folder.is_dir():
        return []
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def existing(path: Path) -> Path | None:
    """`path`, in whatever letter case it has on disk."""
    if path.exists():
        return path
    name = path.name.lower()
    return next((other for other in visible(path.parent) if other.name.lower() == name), None)


def is_camera_folder(path: Path) -> bool:
    return path.name.lower().startswith((CAMERA_FOLDER_PREFIX, "dualcamera_")) and path.is_dir()


def camera_folders_in(subject: Path) -> list[Path]:
    try:
        return list(filter(is_camera_folder, visible(subject)))
    except OSError:  # a take may be open to someone who cannot list the folder around it
        return []


def subject_folder(take: Path) -> Path:
    return take.parents[1] if _RELEASE_LABELS_FOLDER.fullmatch(take.parent.name) else take.parent


def videos_in(folder: Path) -> dict[Camera, Path]:
    """Of several files from one camera, the largest: it is the least compressed."""
    files = [path for path in visible(folder) if path.suffix.lower() in _VIDEO_SUFFIXES]
    return _by_camera(sorted(filter(Path.is_file, files), key=lambda path: path.stat().st_size))


def meta_files_in(folder: Path) -> dict[Camera, Path]:
    files = [path for path in visible(folder) if path.suffix.lower() in _META_SUFFIXES]
    named = [path for path in files if re.search("camera_(meta|data)", path.name, re.IGNORECASE)]
    others = [path for path in files if re.match("front|back", path.name, re.IGNORECASE)]
    return _by_camera(others + named)


def _by_camera(paths: list[Path]) -> dict[Camera, Path]:
    """The last path for each camera. One that names no camera shows the face, if none else does."""
    named_last = sorted(paths, key=lambda path: bool(_FRONT_WORDS.search(path.name)))
    found = {Camera.BACK if _BACK_WORDS.search(p.name) else Camera.FRONT: p for p in named_last}
    return {camera: found[camera] for camera in Camera if camera in found}


@dataclass(frozen=True, slots=True)
class NamedTime:
    """When a camera folder's name says that it was recorded."""

    start_s: float
    end_s: float | None
    zone_known: bool
    """If not, the name is a local time, read here as if it were UTC."""


def named_time(camera_folder: Path) -> NamedTime | None:
    if release := _RELEASE_FOLDER.match(camera_folder.name):
        end_s = int(release[2]) / 1000 if release[2] else None
        return NamedTime(int(release[1]) / 1000, end_s, zone_known=True)
    if not (stamp := _PAPER_STAMP.search(camera_folder.name)):
        return None
    try:
        local = datetime.strptime(stamp[0], CAMERA_STAMP_FORMAT)
    except ValueError:
        return None
    return NamedTime(local.replace(tzinfo=UTC).timestamp(), None, zone_known=False)
