"""Takes in the layout of the UBFC-rPPG data set, as rPPG-Toolbox reads it.

That layout cannot mark a gap, so each unbroken stretch with a reference gets its own `subjectN`.
Workers write stretches into a staging folder; one process then numbers them in the takes' order.
"""

import itertools
import shutil
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from m3pd.sync.arrays import Floats
from m3pd.sync.files import as_cell_text, from_cell_text, write_csv
from m3pd.sync.layout import Camera, Signal
from m3pd.sync.table_reader import read_rows
from m3pd.tools.align.align import refuse_if_not_ready
from m3pd.tools.batch import NotReady, Outcome
from m3pd.tools.cameras.clips import unbroken_runs
from m3pd.tools.export.source import aligned, export_digest
from m3pd.tools.takes.frame_labels import FrameLabels
from m3pd.tools.takes.take import Take
from m3pd.tools.video.decode import decode_frames, upright_image

VIDEO_FILE, TRUTH_FILE = "vid.avi", "ground_truth.txt"
INDEX_FILE = "takes.csv"  # loaders glob for subject*
INDEX_COLUMNS = ("folder", "subject", "take", "first_frame", "inputs")
SHORTEST_STRETCH_S = 1.0

_STAGING = ".staging"
_RATE_WINDOW_S = 10.0

_Row = dict[str, str]


def stage_ubfc(take: Take, out: Path, *, force: bool) -> Outcome:
    refuse_if_not_ready(take)
    key = take.out.path.relative_to(out).as_posix()
    digest = export_digest(take, key)
    rows = [row for row in _read_index(out) if row["take"] == key]
    if rows and not force and all(_is_current(out, row, digest) for row in rows):
        return Outcome("up_to_date")
    staged = out / _STAGING / digest
    if force or not staged.exists():  # an interrupted export leaves its finished takes here
        partial = staged.with_suffix(".partial")
        with aligned(take, out) as (take, _):
            labels, video = take.labels_by_frame(), take.videos.get(Camera.FRONT)
            if video is None or not (stretches := _stretches(labels)):
                raise NotReady("It has no face video with a reference pulse.")
            for folder in (partial, staged):
                shutil.rmtree(folder, ignore_errors=True)
            rates_bpm = _heart_rates_bpm(take, labels)
            for stretch in stretches:
                _write(partial / str(stretch.start), video, labels, rates_bpm, stretch)
        partial.rename(staged)
    return Outcome("done", details={"staged": digest})


def publish_ubfc(results: list[tuple[Take, Outcome]], out: Path) -> list[tuple[Take, Outcome]]:
    """Move staged stretches into place. A take that is exported again keeps its numbers."""
    index, published = _read_index(out), []
    for take, outcome in results:
        key = take.out.path.relative_to(out).as_posix()
        if outcome.status == "done":
            index = _publish(out, index, take.subject, key, str(outcome.details["staged"]))
        if outcome.status in ("done", "up_to_date"):
            folders = [row["folder"] for row in index if row["take"] == key]
            outcome = replace(outcome, summary=", ".join(folders), details={"folders": folders})
        published.append((take, outcome))
    shutil.rmtree(out / _STAGING, ignore_errors=True)
    return published


def _publish(out: Path, index: list[_Row], subject: str, key: str, digest: str) -> list[_Row]:
    earlier = [row["folder"] for row in index if row["take"] == key]
    taken = {row["folder"] for row in index}
    unused = (f"subject{number}" for number in itertools.count(1))
    names = itertools.chain(
        earlier, (n for n in unused if n not in taken and not (out / n).exists())
    )
    stretches = sorted((out / _STAGING / digest).iterdir(), key=lambda path: int(path.name))
    moves = list(zip(stretches, names, strict=False))
    index = [row for row in index if row["take"] != key] + [
        dict(zip(INDEX_COLUMNS, (name, subject, key, stretch.name, digest), strict=True))
        for stretch, name in moves
    ]
    for name in earlier:
        for file_name in (VIDEO_FILE, TRUTH_FILE):
            (out / name / file_name).unlink(missing_ok=True)
        if (out / name).is_dir() and not any((out / name).iterdir()):
            (out / name).rmdir()
    rows = ([as_cell_text(row[column]) for column in INDEX_COLUMNS] for row in index)
    write_csv(out / INDEX_FILE, INDEX_COLUMNS, rows)
    for stretch, name in moves:
        (out / name).mkdir(exist_ok=True)
        for file_name in (VIDEO_FILE, TRUTH_FILE):
            (stretch / file_name).replace(out / name / file_name)
    return index


def _read_index(out: Path) -> list[_Row]:
    if not (out / INDEX_FILE).exists():
        return []
    rows = (row.cells for row in read_rows(out / INDEX_FILE, INDEX_COLUMNS))
    return [
        {column: from_cell_text(cells[column]) for column in INDEX_COLUMNS}
        for cells in rows
        if cells["folder"].removeprefix("subject").isdecimal()
    ]


def _is_current(out: Path, row: _Row, digest: str) -> bool:
    files = (out / row["folder"] / name for name in (VIDEO_FILE, TRUTH_FILE))
    return row["inputs"] == digest and all(path.exists() for path in files)


def _stretches(labels: FrameLabels) -> list[slice]:
    """The frames of each run that has no gap in the video or in the reference."""
    edges = np.flatnonzero(np.diff(labels.valid, prepend=False, append=False)).reshape(-1, 2)
    return [
        slice(*(labels.times_s.searchsorted([first_s, last_s]) + np.array([0, 1])).tolist())
        for start, stop in edges
        for first_s, last_s in unbroken_runs(labels.times_s[start:stop])
        if last_s - first_s >= SHORTEST_STRETCH_S
    ]


def _heart_rates_bpm(take: Take, labels: FrameLabels) -> Floats:
    """The oximeter's own reading; without one, the rate of its wave. NaN if neither can be had."""
    times_s, rates_bpm = labels.times_s, labels.values[Signal.HR]
    if not np.isfinite(rates_bpm).any() and (bvp := take.signal(Signal.BVP)):
        from m3pd.tools.pulse.reference import reference_pulse

        times_s = np.arange(bvp.times_s[0], bvp.times_s[-1])
        windows_s = times_s[:, None] + np.array([-0.5, 0.5]) * _RATE_WINDOW_S
        windows_s = windows_s.clip(bvp.times_s[0], bvp.times_s[-1])
        rates_bpm = reference_pulse(bvp.times_s, bvp.values, windows_s).rates.bpm
    known = np.isfinite(rates_bpm)
    if not known.any():
        return labels.values[Signal.HR]
    # The last reading holds until the next, since the format has no empty value.
    latest = np.searchsorted(times_s[known], labels.times_s, side="right") - 1
    filled_bpm: Floats = rates_bpm[known][latest.clip(0)]
    return filled_bpm


def _write(folder: Path, video: Path, labels: FrameLabels, rates_bpm: Floats, rows: slice) -> None:
    folder.mkdir(parents=True)
    seconds = labels.times_s[rows] - labels.times_s[rows.start]
    truth = [labels.values[Signal.BVP][rows], rates_bpm[rows], seconds]
    np.savetxt(folder / TRUTH_FILE, truth, fmt="%.6f")
    rate_hz = Fraction(round(1000 * (len(seconds) - 1) / seconds[-1]), 1000)
    with av.open(folder / VIDEO_FILE, "w") as container:
        stream = container.add_stream("ffv1", rate_hz, {"level": "3"})  # level 3 uses every core
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt = "bgr0"
        for number, frame in enumerate(decode_frames(video, rows.start, rows.stop)):
            image = upright_image(frame)
            if not number:
                stream.height, stream.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode(None))
