"""Keeping two m3pd programs off a device that the system would let them share."""

import hashlib

import filelock
import platformdirs


def program_lock(kind: str, name: bytes) -> filelock.BaseFileLock:
    """Its `acquire` raises `filelock.Timeout` at once if another program holds it."""
    folder = platformdirs.user_data_path("m3pd", appauthor=False, ensure_exists=True)
    path = folder / f"{kind}-{hashlib.sha256(name).hexdigest()[:12]}.lock"
    return filelock.FileLock(path, blocking=False, thread_local=False)
