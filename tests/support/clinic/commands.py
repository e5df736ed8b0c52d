"""The researcher's commands on a recorded study, and what each one cost."""

import json
import subprocess
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from support.programs import command


class Ran(NamedTuple):
    takes: list[dict]
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Of the command and its workers together."""

    def __str__(self):
        return f"{self.wall_s:.1f} s, {self.cpu_s:.1f} s of CPU, {self.peak_mb:.0f} MB"


def run(name, *arguments):
    began_s, cpu_s, peak_bytes = time.perf_counter(), {}, 0
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        line = [command(f"m3pd-{name}"), *map(str, arguments), "--json"]
        process = psutil.Popen(line, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                cpu_s |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in family))
            time.sleep(0.25)
        out.seek(0)
        err.seek(0)
        complaints = err.read().decode(errors="replace")
        assert process.returncode in (0, 1) and "Traceback" not in complaints, complaints
        takes = json.load(out)["takes"]
    return Ran(takes, time.perf_counter() - began_s, sum(cpu_s.values()), peak_bytes / 1e6)


def research(study, scratch, training, *, model="models", options=()):
    """Yield each command's name and outcome. `training` is for m3pd-train, `options` for all."""
    steps = {
        "align": (study,),
        "check": (study,),
        "export": (study, "--format", "hdf5", "--out", scratch / "export", "--include-simulated"),
        "train": (study, "--out", scratch / "models", "--epochs", 1, *training),
        "evaluate": (study, "--model", scratch / model, "--out", scratch / "evaluation"),
    }
    for name, arguments in steps.items():
        yield name, run(name, *arguments, *options)
