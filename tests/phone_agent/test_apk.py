"""What the shipped APK declares. `phone_agent/app/build.py --check` ties it to its source."""

import re
import subprocess

from m3pd.phone_agent.apk import APK, PACKAGE
from support.programs import require_program


def test_the_app_has_no_way_out_but_adb():
    command = [require_program("aapt"), "dump", "xmltree", APK, "AndroidManifest.xml"]
    manifest = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert f'package="{PACKAGE}"' in manifest
    assert set(re.findall(r"android\.permission\.(\w+)", manifest)) == {"CAMERA"}
    assert re.search(r"allowBackup\S+ 0x12\)0x0\b", manifest)
    assert not re.search(r"debuggable|E: (service|receiver|provider)", manifest)
