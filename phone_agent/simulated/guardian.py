"""`guardian.py FOLDER COMMAND...` runs a command until standard input closes, then cleans up.

The pipe closes however the parent ends, a kill included, and on every system.
"""

import shutil
import subprocess
import sys

NO_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)

if __name__ == "__main__":
    folder, *command = sys.argv[1:]
    try:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, creationflags=NO_CONSOLE) as child:
            sys.stdin.buffer.read()
            child.kill()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
