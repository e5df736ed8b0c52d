"""Keeping two processes from writing one folder at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from m3pd.sync.errors import M3pdError


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Wait until no other process of ours is writing in `folder`."""
    lock = FileLock(folder / ".m3pd.lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise M3pdError(
            f"Cannot write in {folder}: {error.strerror or error}. "
            "Make it writable, or give --out a folder that is."
        ) from error
    try:
        yield
    finally:
        lock.release()
