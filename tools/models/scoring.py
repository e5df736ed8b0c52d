"""Scoring clips with a model file. Only a file that needs PyTorch imports it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, field_validator

from m3pd.sync.arrays import Floats
from m3pd.sync.errors import M3pdError
from m3pd.tools.cameras.clips import Clip, ClipSpec
from m3pd.tools.models.extra import require_train_extra
from m3pd.tools.pulse.estimate import CAMERA_RATE_HZ, wave_rates
from m3pd.tools.pulse.filters import resample, standardise
from m3pd.tools.pulse.rates import WindowRates, window_means
from m3pd.tools.pulse.tracking import track_rate

BUNDLED_MODEL = Path(__file__).with_name("bundled.onnx")
ONNX_HEADER_KEY = "m3pd"
LARGEST_FILE_BYTES = 500_000_000
_MOST_FRAMES, _LARGEST_SIDE, _HIGHEST_FPS = 600, 256, 240
_LOWEST_TRUSTED_RMS, _LOWEST_COUNTED_RMS = 0.6, 0.75
_AGREEMENT_BPM = 3.0

Inputs = dict[str, NDArray[np.float32]]


class OnnxHeader(BaseModel):
    name: str
    clip_spec: ClipSpec
    height_is_confidence: bool
    trained_on: list[str]

    @field_validator("clip_spec")
    @classmethod
    def _fits_in_memory(cls, spec: ClipSpec) -> ClipSpec:
        if not (
            2 <= spec.frames <= _MOST_FRAMES
            and spec.sides
            and all(1 <= side <= _LARGEST_SIDE for side in spec.sides.values())
            and (spec.fps is None or 1 <= spec.fps <= _HIGHEST_FPS)
            and (spec.stride is None or spec.stride >= 1)
        ):
            raise ValueError("no network reads such clips")
        return spec


@dataclass(frozen=True)
class Scorer:
    name: str
    clip_spec: ClipSpec
    inputs: Callable[[Clip], Inputs | None]
    run: Callable[[Inputs], Floats]  # a batch of inputs to a batch of waves
    height_is_confidence: bool
    trained_on: frozenset[str] = frozenset()
    """The `subjects.sitting` of every take that it learned from."""

    def wave(self, clip: Clip) -> Floats:
        """A value per frame that rises with blood; NaN without a view to read.

        Its RMS is 1, or less where a model that can tell is unsure.
        """
        if (inputs := self.inputs(clip)) is None:
            return np.full(len(clip.times_s), np.nan)
        wave = self.run({name: values[None] for name, values in inputs.items()})[0]
        return wave.astype(float) if self.height_is_confidence else standardise(wave.astype(float))


class ModelWave:
    """Scores a take's clips as they come, and joins their waves."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self._pieces: list[tuple[Floats, Floats]] = []

    def add(self, clip: Clip) -> None:
        if np.isfinite(wave := self.scorer.wave(clip)).all():
            self._pieces.append((clip.times_s, wave))

    def joined(self) -> tuple[Floats, Floats]:
        """Times and wave. Where clips overlap, the one whose middle is nearer counts for more."""
        if not self._pieces:
            return np.zeros(0), np.zeros(0)
        all_times_s, waves = map(np.concatenate, zip(*self._pieces, strict=True))
        weights = np.concatenate([np.hanning(len(wave) + 2)[1:-1] for _, wave in self._pieces])
        times_s, slots = np.unique(all_times_s, return_inverse=True)
        return times_s, np.bincount(slots, weights * waves) / np.bincount(slots, weights)


def model_rates(times_s: Floats, wave: Floats, windows: Floats) -> WindowRates:
    """The rates of a joined wave.

    A network draws beats even where it is guessing, but only low ones. Counting those would gain
    or lose some, so there the rate is the spectrum's.
    """
    counted = wave_rates(times_s, wave, windows)
    if np.isnan(counted.bpm).all():
        return counted
    even = resample(times_s, wave, CAMERA_RATE_HZ)
    track = track_rate(even.values[:, None], even.rate_hz, even.known)
    heights = np.sqrt(window_means(times_s, wave**2, windows))
    guessed = (heights < _LOWEST_COUNTED_RMS) & np.isfinite(counted.bpm)
    bpm = np.where(guessed, 60 * window_means(even.times_s, track.hz, windows), counted.bpm)
    disagree = abs(bpm - counted.bpm) > _AGREEMENT_BPM
    return replace(counted, bpm=bpm).doubting(disagree | (heights < _LOWEST_TRUSTED_RMS))


def view_pixels(clip: Clip, spec: ClipSpec) -> Inputs | None:
    """The pictures that `spec` asks for. A missing view is black; None if all are missing."""
    views = {"face": (clip.face, spec.face_side), "finger": (clip.finger, spec.finger_side)}
    wanted = {name: (pixels, side) for name, (pixels, side) in views.items() if side}
    # A frozen or blank picture is no data either: a network would answer it with its own bias.
    if not any(pixels is not None and (pixels != pixels[0]).any() for pixels, _ in wanted.values()):
        return None
    return {
        name: np.zeros((spec.frames, side, side, 3), np.float32)
        if pixels is None
        else np.asarray(pixels, np.float32)
        for name, (pixels, side) in wanted.items()
    }


def load_scorer(path: Path | None = None) -> Scorer:
    """A file from `m3pd-train`, a FactorizePhys checkpoint, or by default the bundled model."""
    path = path or BUNDLED_MODEL
    if not path.is_file():
        raise M3pdError(f"{path} is not a file. Name a model file, such as m3pd-train's model.pt.")
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise not_a_model(path, f"it is larger than {LARGEST_FILE_BYTES // 10**6} MB")
    if path.suffix.lower() == ".onnx":
        scorer = _onnx_scorer(path)
    else:
        require_train_extra(f"Scoring with {path}")
        from m3pd.tools.models.model_file import load_model, network_scorer

        model = load_model(path)
        scorer = replace(network_scorer(model.network), trained_on=model.trained_on)
    return replace(scorer, clip_spec=replace(scorer.clip_spec, cover_ends=True))


def not_a_model(path: Path, cause: str) -> M3pdError:
    return M3pdError(
        f"{path} cannot be used as a model: {cause}. "
        "Name a file that m3pd-train wrote, or a FactorizePhys checkpoint."
    )


def _onnx_scorer(path: Path) -> Scorer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the other cores are decoding
    options.log_severity_level = 4
    # The file was simplified when it was written; doing so again only slows loading.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    content = path.read_bytes()
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        header = OnnxHeader.model_validate_json(
            session.get_modelmeta().custom_metadata_map[ONNX_HEADER_KEY]
        )
    except Exception as error:  # onnxruntime's errors have no narrower base
        raise not_a_model(path, "it is damaged, or another program wrote it") from error
    return Scorer(
        header.name,
        header.clip_spec,
        lambda clip: view_pixels(clip, header.clip_spec),
        lambda inputs: session.run(None, inputs)[0],
        header.height_is_confidence,
        frozenset(header.trained_on),
    )
