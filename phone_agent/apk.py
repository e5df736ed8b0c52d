"""The app that ships in this package, and the names by which ADB reaches it."""

import hashlib
from functools import cache
from pathlib import Path

APK = Path(__file__).with_name("m3pd.apk")
PACKAGE = "org.m3pd.recorder"
ACTIVITY = f"{PACKAGE}/.MainActivity"
SOCKET_SERVICE = "localabstract:m3pd_recorder"


@cache
def apk_sha256() -> str:
    return hashlib.sha256(APK.read_bytes()).hexdigest()
