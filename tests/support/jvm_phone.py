"""The app's own Java on a JVM, behind the simulated adbd. It offers what `SimulatedPhone` does."""

import os
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from m3pd.phone_agent.apk import SOCKET_SERVICE, apk_sha256
from m3pd.phone_agent.simulated.adbd import Adbd
from support.programs import require_program

APP = Path(__file__).parents[2] / "phone_agent/app"
ANDROID_JSON = "/usr/share/java/com.android.json.jar"  # Debian's libandroid-json-java
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


def compile_core(classes):
    sources = [*APP.glob("src/**/core/*.java"), Path(__file__).with_name("JvmPhone.java")]
    javac = [require_program("javac"), *(f"-J{option}" for option in QUICK_START)]
    subprocess.run([*javac, "-cp", ANDROID_JSON, "-d", classes, *sources], check=True)


class JvmPhone:
    def __init__(self, server, classes, footage, storage):
        self.storage = storage
        self._server = server
        self._command = [
            *("java", *QUICK_START, "-Dfile.encoding=UTF-8"),
            *("-cp", f"{classes}{os.pathsep}{ANDROID_JSON}", "JvmPhone"),
            *(storage, footage, apk_sha256()),
        ]
        self._launch()
        self._adbd = Adbd(self._find_service)
        self.serial, self.adb_port = self._adbd.address, server.port
        self.plug_cable()

    def close(self):
        self.pull_cable()
        self._adbd.close()
        self.kill_app()

    def pull_cable(self):
        self._adbd.unplug()
        self._server.detach(self.serial)

    def plug_cable(self):
        self._adbd.plugged = True
        self._server.attach(self.serial, "device")

    def kill_app(self):
        if self._jvm:
            self._jvm.kill()
            self._jvm.communicate()
        self._jvm = None

    def press_home(self):
        self.tell("set off_screen true")

    @property
    def torch_on(self):
        return self.tell("torch") == "true"

    def tell(self, command):
        print(command, file=self._jvm.stdin, flush=True)
        return self._jvm.stdout.readline().strip()

    def _launch(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._jvm = subprocess.Popen(self._command, **pipes, encoding="utf-8")
        self._port = int(self._jvm.stdout.readline())

    def _find_service(self, name):
        if name == SOCKET_SERVICE:
            return self._relay if self._jvm else None
        return lambda stream: stream.write(self._shell(name))

    def _shell(self, command):
        if "am start" in command:
            if not self._jvm:
                self._launch()
            self.tell("set off_screen false")
        return b"package:" if "pm path" in command else b""

    def _relay(self, stream):
        def forward_requests():
            with suppress(OSError):
                while line := stream.read_line():
                    app.sendall(line)
                app.shutdown(socket.SHUT_WR)

        with socket.create_connection(("127.0.0.1", self._port)) as app:
            app.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=forward_requests, daemon=True).start()
            while answer := app.recv(1 << 20):
                stream.write(answer)
