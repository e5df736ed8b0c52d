"""The alarm and the cues. Qt's own audio is not in PySide6-Essentials, so the system plays them."""

import io
import shutil
import subprocess
import sys
import threading
import time
import wave
from contextlib import suppress
from enum import Enum

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication

_RATE_HZ = 22_050
_NOTE_S = 0.16
_REPEAT_S = 2.5
_PLAYERS = (("paplay",), ("pw-play", "-"), ("aplay", "-q"))


class Tune(Enum):
    """Pitches in Hz."""

    ALARM = (988, 740, 988, 740, 988)
    PHASE = (660, 880)
    END = (523, 659, 784)


def wav(tune: Tune) -> bytes:
    times_s = np.arange(round(_NOTE_S * _RATE_HZ)) / _RATE_HZ
    envelope = np.minimum(np.minimum(times_s, _NOTE_S - times_s) / 0.015, 1)
    notes = [envelope * np.sin(2 * np.pi * pitch_hz * times_s) for pitch_hz in tune.value]
    loudness = 26_000 if tune is Tune.ALARM else 12_000
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, _RATE_HZ, 0, "NONE", ""))
        file.writeframes((loudness * np.concatenate(notes)).astype("<i2").tobytes())
    return content.getvalue()


def play(tune: Tune) -> bool:
    """Block until it has been played, and return whether it was."""
    if sys.platform == "win32":
        import winsound

        with suppress(RuntimeError):
            winsound.PlaySound(wav(tune), winsound.SND_MEMORY)
            return True
    else:
        for player in _PLAYERS:
            with suppress(OSError, subprocess.SubprocessError):
                if shutil.which(player[0]):
                    subprocess.run(
                        player, input=wav(tune), capture_output=True, timeout=3, check=True
                    )
                    return True
    return False


class Speaker(QObject):
    _went_unheard = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._silenced: set[str] = set()
        self._ringing: set[str] = set()
        self._rang_s = 0.0
        self._went_unheard.connect(self._beep)

    @property
    def is_ringing(self) -> bool:
        return bool(self._ringing)

    def cue(self, tune: Tune) -> None:
        def sound() -> None:
            if not play(tune):
                with suppress(RuntimeError):  # the window has closed meanwhile
                    self._went_unheard.emit()

        threading.Thread(target=sound, name="sound", daemon=True).start()

    def follow(self, faults: set[str]) -> None:
        """Ring until each fault is mended or silenced. One that comes back rings again."""
        self._silenced &= faults
        ringing = faults - self._silenced
        if ringing - self._ringing or (ringing and time.monotonic() - self._rang_s > _REPEAT_S):
            self._rang_s = time.monotonic()
            self.cue(Tune.ALARM)
        self._ringing = ringing

    def silence(self, faults: set[str]) -> None:
        self._silenced, self._ringing = set(faults), set()

    def _beep(self) -> None:
        QApplication.beep()
