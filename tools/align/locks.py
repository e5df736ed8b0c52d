"""Keeping two processes from writing one folder at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock

from m3pd.sync.errors import M3pdError
from m3pd.sync.layout import TakeFolder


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
