"""One program at a time for each phone, since a second would stop the first one's recording."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import filelock
import platformdirs

from m3pd.sync.errors import M3pdError


@contextmanager
def claiming_phone(serial: str) -> Iterator[None]:
    folder = platformdirs.user_data_path("m3pd", appauthor=False, ensure_exists=True)
    name = hashlib.sha256(serial.encode()).hexdigest()[:12]
    lock = filelock.FileLock(folder / f"phone-{name}.lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise M3pdError(
            f"Another m3pd program is using the phone {serial}. Close it, or use another phone."
        ) from error
    try:
        yield
    finally:
        lock.release()
