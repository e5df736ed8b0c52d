"""Keeping out of the recorder's way, and out of each other's."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from m3pd.sync.errors import M3pdError
from m3pd.sync.layout import TakeFolder


def is_being_recorded(take: TakeFolder) -> bool:
    if not take.recording_lock.exists():
        return False
    try:
        with FileLock(take.recording_lock, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # nobody records into a folder that cannot be written
        return False


@contextmanager
def writing_to(take: TakeFolder) -> Iterator[None]:
    """Wait until no other process is writing this take's derived files."""
    lock = FileLock(take.path / ".align.lock")
    try:
        take.path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise M3pdError(
            f"Cannot write in {take.path}: {error.strerror or error}. "
            "Make it writable, or give --out a folder that is."
        ) from error
    try:
        yield
    finally:
        lock.release()
