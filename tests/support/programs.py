"""Finding the programs that some tests drive."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest


def command(name):
    """The path of one of our installed commands."""
    return str(Path(sysconfig.get_path("scripts")) / name)


def require_program(name):
    """Skip without the program, except in CI, which installs them all."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
