"""Knowing m3pd's files from other people's, so that theirs are never lost or corrected twice."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from m3pd.sync.files import replacing
from m3pd.sync.layout import TakeFolder
from m3pd.sync.table_reader import LARGEST_TABLE_BYTES
from m3pd.tools.takes import names
from m3pd.tools.takes.alignment import read_alignment

ORIGINAL_PREFIX = "original_"  # a prefix, which loaders that glob for BVP* and the like pass over

_END_BYTES = 1 << 16
_TEXT_SUFFIXES = (".csv", ".txt", ".json", ".log")


def digest(path: Path) -> str:
    """Of a text file, all of it; of a video, its size and both ends, where its index is."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if path.suffix.lower() in _TEXT_SUFFIXES and size <= LARGEST_TABLE_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
        ends = b"%d " % size + file.read(_END_BYTES)
        file.seek(max(size - _END_BYTES, 0))
        return hashlib.sha256(ends + file.read()).hexdigest()[:16]


def digest_all(paths: Iterable[Path], *settings: object) -> str:
    """Changes with the files' names or content, the settings and m3pd's version."""
    files = sorted(
        {(path.name.removeprefix(ORIGINAL_PREFIX), _digest_or_error(path)) for path in paths}
    )
    return hashlib.sha256(ascii((version("m3pd"), files, settings)).encode()).hexdigest()[:16]


def _digest_or_error(path: Path) -> str:
    try:
        return digest(path)
    except OSError as error:  # whoever reads the file reports this
        return type(error).__name__


def original_of(path: Path, number: int = 1) -> Path:
    return path.with_name(ORIGINAL_PREFIX + (f"{number}_" if number > 1 else "") + path.name)


def foreign_version(take: TakeFolder, path: Path) -> Path | None:
    """Where `path` is as another program wrote it: in place, kept aside, or nowhere."""
    current, original = names.existing(path), names.existing(original_of(path))
    record = read_alignment(take)
    if current is None or (record is None and original):
        return original
    is_ours = record is not None and record.written.get(path.name) == _digest_or_error(current)
    return original if is_ours else current


class TakeWriter:
    """Writes into one take's folder, first setting aside any file there that m3pd did not write."""

    def __init__(self, take: TakeFolder) -> None:
        self._take = take
        self._record = read_alignment(take)
        self._ours = dict(self._record.written) if self._record else {}
        self.written: dict[str, str] = {}

    def is_foreign(self, path: Path) -> bool:
        return path.is_file() and self._ours.get(path.name) != digest(path)

    def adopt(self, paths: Iterable[Path]) -> None:
        """Count as written those that exist: they come from the raw log."""
        self.written |= {path.name: digest(path) for path in paths if path.exists()}
        self._ours |= self.written

    def write(self, path: Path, content: bytes) -> None:
        current = names.existing(path)
        if current != path or path.stat().st_size != len(content) or path.read_bytes() != content:
            if current and self.is_foreign(current):
                self._set_aside(path, current)
            with replacing(path) as scratch:
                scratch.write_bytes(content)
        self.written[path.name] = digest(path)

    def finish(self) -> None:
        """Remove what an earlier run wrote and this one had no grounds for."""
        for path in names.visible(self._take.path):
            if path.name in self._ours.keys() - self.written and not self.is_foreign(path):
                path.unlink()
        if self._record is None and self._take.alignment.exists():
            self._set_aside(self._take.alignment, self._take.alignment)

    def _set_aside(self, path: Path, current: Path) -> None:
        """The plain prefix names the file that m3pd works from, and a number any other."""
        original = original_of(path)
        if original.exists():
            if digest(original) == digest(current):
                return
            spare = next(p for n in itertools.count(2) if not (p := original_of(path, n)).exists())
            if foreign_version(self._take, path) == current:
                original.rename(spare)
            else:
                original = spare
        with replacing(original) as scratch:  # a copy, so that a crash now leaves both
            shutil.copyfile(current, scratch)
