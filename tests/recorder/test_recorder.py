"""The recorder with simulated sensors: protocols, faults, the disk and the clock."""

import errno
import time

import numpy as np
import pytest

from m3pd.recorder import finish_steps
from m3pd.recorder.pressure import parse_pressure
from m3pd.recorder.recorder import Recorder
from m3pd.recorder.state import Health, TimedPressure
from m3pd.sync import clock
from m3pd.sync.clock import host_ns
from m3pd.sync.errors import M3pdError
from m3pd.sync.layout import Device, Signal
from m3pd.sync.rawlog import LogFile
from m3pd.sync.take_info import read_take_info
from m3pd.sync.take_lock import is_recording
from support.recording import column, events, protocol_of, settings_with
from support.waiting import wait_until


@pytest.fixture
def recorder(tmp_path, oximeter, belt, cuff):
    ports = {"oximeter": oximeter.address, "belt": belt.address, "cuff": cuff.address}
    protocol = protocol_of(Device.OXIMETER, Device.BELT)
    with Recorder(settings_with(tmp_path, **ports), protocol) as recorder:
        recorder.connect()
        for device in recorder.devices:
            wait_for(recorder, device, Health.OK)
        yield recorder


def wait_for(recorder, device, health):
    wait_until(lambda: recorder.state.devices[device].health is health)


def record_for(recorder, seconds):
    until_s = recorder.state.take.elapsed_s + seconds
    wait_until(lambda: recorder.state.take.elapsed_s > until_s)


def finish(recorder, take):
    recorder.stop()
    wait_until(lambda: recorder.state.take is None)
    finish_steps.align(take)


def longest_gap_s(take, signal):
    return np.diff(column(take.signal(signal), "timestamp")).max()


def test_phases_change_and_the_take_stops_on_the_second(recorder):
    recorder.choose(protocol_of(Device.OXIMETER, seconds=(0.4, 0.6)))
    take = recorder.start("张三")
    assert is_recording(take)
    wait_until(lambda: recorder.state.take is None)
    assert not is_recording(take)
    finish_steps.align(take)
    started_s = float(events(take, "start")[0]["timestamp"])
    ends_s = [float(phase["end"]) - started_s for phase in events(take, "phase")]
    assert ends_s == pytest.approx([0.4, 1.0], abs=1e-4)
    assert set(read_take_info(take).devices) == {Device.OXIMETER, Device.CUFF}
    assert not take.signal(Signal.RR).exists()


def test_an_unplugged_oximeter_rejoins_while_the_belt_goes_on(recorder, oximeter):
    take = recorder.start("001")
    record_for(recorder, 0.3)
    oximeter.unplug()
    wait_until(lambda: recorder.state.alarms)
    record_for(recorder, 1.5)
    oximeter.replug()
    wait_for(recorder, Device.OXIMETER, Health.OK)
    record_for(recorder, 0.5)
    finish(recorder, take)
    assert "oximeter" in {fault["source"] for fault in events(take, "fault")}
    assert "oximeter" in {event["source"] for event in events(take, "recovered")}
    assert longest_gap_s(take, Signal.BVP) > 1.4 > longest_gap_s(take, Signal.RR)


@pytest.mark.parametrize(
    ("fault", "summary"),
    [("silent", "No data"), ("frozen", "Frozen"), ("finger_out", "Finger out")],
)
def test_each_fault_raises_its_alarm_and_clears(recorder, oximeter, fault, summary):
    take = recorder.start("001")
    setattr(oximeter, fault, True)
    wait_until(lambda: recorder.state.devices[Device.OXIMETER].summary == summary)
    advice = recorder.state.devices[Device.OXIMETER].advice
    assert advice in recorder.state.alarms
    setattr(oximeter, fault, False)
    wait_for(recorder, Device.OXIMETER, Health.OK)
    finish(recorder, take)
    assert advice in [row["text"] for row in events(take, "fault")]


def test_a_start_despite_problems_logs_them(recorder, oximeter):
    oximeter.finger_out = True
    problems = wait_until(lambda: recorder.state.problems)
    take = recorder.start("001")
    finish(recorder, take)
    assert problems[0] in [row["text"] for row in events(take, "override")]


def test_a_full_disk_is_an_alarm_and_loses_nothing_once_there_is_room(recorder, monkeypatch):
    write, has_room = LogFile.write, iter([True])

    def write_half_then_refuse(log, lines):
        if next(has_room, False):
            return write(log, lines[: len(lines) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    take = recorder.start("001")
    with monkeypatch.context() as full:
        full.setattr(LogFile, "write", write_half_then_refuse)
        wait_until(lambda: recorder.state.disk.health is Health.FAULT)
        assert "No space left" in recorder.state.alarms[-1]
        assert recorder.state.devices[Device.OXIMETER].health is Health.FAULT
        record_for(recorder, 1.5)
    wait_until(lambda: recorder.state.disk.health is not Health.FAULT)
    finish(recorder, take)
    assert "disk" in {fault["source"] for fault in events(take, "fault")}
    assert longest_gap_s(take, Signal.BVP) < 1


def test_a_step_of_the_wall_clock_changes_nothing(recorder, monkeypatch):
    true_time_ns = time.time_ns
    take = recorder.start("001")
    monkeypatch.setattr(time, "time_ns", lambda: true_time_ns() - 3600 * 10**9)
    record_for(recorder, 0.5)
    finish(recorder, take)
    assert longest_gap_s(take, Signal.BVP) < 1
    assert column(take.signal(Signal.BVP), "timestamp")[-1] == pytest.approx(
        true_time_ns() / 1e9, abs=60
    )


def test_a_suspend_becomes_a_gap(tmp_path, monkeypatch):
    slept_ns, asleep_ns = [0], clock._asleep_ns
    monkeypatch.setattr(clock, "_asleep_ns", lambda: asleep_ns() + slept_ns[0])
    monkeypatch.setattr(clock, "_suspended_ns", clock.suspended_ns())
    with Recorder(settings_with(tmp_path), protocol_of()) as recorder:
        take = recorder.start("001")
        slept_ns[0] = 600 * 10**9
        record_for(recorder, 600)
        finish(recorder, take)
    (suspend,) = events(take, "suspend")
    assert float(suspend["end"]) - float(suspend["timestamp"]) == pytest.approx(600, abs=5)


def test_pressures_join_a_take_only_when_they_are_given_to_it(recorder, cuff):
    cuff.measure()
    (stray,) = wait_until(lambda: recorder.state.unclaimed_pressures)
    before = TimedPressure(host_ns(), parse_pressure("140 90 60"))
    take = recorder.start("001", pressures=[before])
    corrected = parse_pressure("141 90 60", before.pressure.key)
    recorder.log_pressure(TimedPressure(host_ns(), corrected))
    cuff.measure()
    wait_until(lambda: len(recorder.state.take.pressures) == 2)
    finish(recorder, take)
    recorder.amend(take, host_ns(), parse_pressure("118 76 70"))
    finish_steps.align(take)
    assert column(take.pressures, "systolic", int) == [141, 131, 118]
    assert recorder.state.unclaimed_pressures == (stray,)


def test_unreadable_cuff_bytes_are_reported(recorder, cuff):
    cuff.send(bytes(range(128, 180)))
    wait_for(recorder, Device.CUFF, Health.WARNING)
    assert "line settings" in recorder.state.devices[Device.CUFF].advice


def test_only_one_take_runs_at_a_time(recorder):
    recorder.start("001")
    with pytest.raises(M3pdError, match="A take is running"):
        recorder.start("002")
