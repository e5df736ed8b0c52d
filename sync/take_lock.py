"""Telling a take that is being recorded from one whose recorder died.

The system drops the lock when the recorder ends, however it ends.
"""

import filelock

from m3pd.sync.layout import TakeFolder


def recording_lock(take: TakeFolder) -> filelock.BaseFileLock:
    return filelock.FileLock(take.recording_lock, thread_local=False)


def is_recording(take: TakeFolder) -> bool:
    if not take.recording_lock.exists():
        return False
    try:
        # Long enough to outwait another program that is only asking too.
        with recording_lock(take).acquire(timeout=0.05, poll_interval=0.01):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # nothing records into a read-only folder
        return False
