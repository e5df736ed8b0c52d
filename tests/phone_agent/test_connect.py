"""Finding, installing and upgrading, through a real adb server."""

import pytest

from m3pd.phone_agent import client, connect
from m3pd.phone_agent.adb import choose_phone
from m3pd.phone_agent.apk import apk_sha256
from m3pd.phone_agent.connect import connect_phone
from m3pd.phone_agent.errors import PhoneError
from m3pd.phone_agent.status import PhoneState
from m3pd.sync.layout import PhoneRecordingFolder


def record(phone, recording_id):
    phone.prepare()
    phone.start(recording_id, 600)
    phone.stop()


def uninstalled(rig):
    return any("uninstall" in command for command in rig.shell_history)


def test_a_new_phone_gets_the_app_and_the_permission(plug_in):
    rig = plug_in(app_installed=False)
    said = []
    with connect_phone(None, adb_port=rig.adb_port, say=said.append) as phone:
        assert phone.serial == rig.serial
        assert phone.hello().apk_sha256 == apk_sha256()  # of the bytes that arrived
        assert phone.hello().camera_permission
    assert said == ["Installing the m3pd app. If the phone asks, allow it."]


def test_where_the_shell_may_not_grant_the_phone_asks(plug_in, connect_to):
    said = []
    phone = connect_to(plug_in(app_installed=False, grant_blocked=True), say=said.append)
    assert phone.hello().camera_permission
    assert "allow the m3pd app to use the camera" in said[-1]


@pytest.mark.parametrize(
    ("faults", "advice"),
    [
        ({"unauthorised": True}, "tap Allow"),
        ({"install_blocked": True}, "Install via USB.*INSTALL_FAILED_USER_RESTRICTED"),
        ({"grant_blocked": True, "permission_denied": True}, "Permissions and allow Camera"),
    ],
)
def test_an_unwilling_phone_gets_advice(plug_in, connect_to, monkeypatch, faults, advice):
    monkeypatch.setattr(connect, "PERMISSION_TIMEOUT_S", 0)
    with pytest.raises(PhoneError, match=advice):
        connect_to(plug_in(app_installed=False, **faults))


def test_none_or_several_phones(adb_server, plug_in, connect_to):
    with pytest.raises(PhoneError, match="No phone found"):
        connect_phone(None, adb_port=adb_server.port)
    first, second = plug_in(), plug_in()
    with pytest.raises(PhoneError, match="Several phones"):
        connect_phone(None, adb_port=adb_server.port)
    connect_to(second)
    assert first.app is None


@pytest.mark.parametrize(
    ("states", "advice"),
    [({"A": "no"}, "udev"), ({"A": "offline"}, "not ready"), ({"B": "device"}, "adb sees B")],
)
def test_other_states_get_advice(states, advice):
    with pytest.raises(PhoneError, match=advice):
        choose_phone(states, "A")


def test_an_emulator_is_used_only_by_name():
    states = {"emulator-5554": "device", "A": "device"}
    assert choose_phone(states, None) == "A"
    assert choose_phone(states, "emulator-5554") == "emulator-5554"
    with pytest.raises(PhoneError, match="No phone found"):
        choose_phone({"emulator-5554": "offline"}, None)


@pytest.mark.parametrize("button", ["press_home", "press_power"])
def test_a_recording_app_is_brought_back_to_the_screen(plug_in, connect_to, button):
    rig = plug_in()
    rig.hardware.off_screen_timeout_s = 600
    phone = connect_to(rig)
    phone.prepare()
    phone.start("take-1", 600)
    for come_back in (phone.bring_to_screen, lambda: connect_to(rig)):
        getattr(rig, button)()
        assert not phone.status().on_screen
        come_back()
        status = phone.status()
        assert status.on_screen and status.state is PhoneState.RECORDING


def test_an_upgrade_keeps_recordings(plug_in, connect_to):
    rig = plug_in()
    record(connect_to(rig), "take-1")
    rig.faults.outdated = True
    assert connect_to(rig).hello().apk_sha256 == apk_sha256()
    assert rig.recording_ids == ["take-1"]


@pytest.mark.parametrize("fault", ["outdated", "other_signing_key"])
def test_connecting_during_a_recording_touches_nothing(plug_in, connect_to, fault):
    rig = plug_in()
    phone = connect_to(rig)
    phone.prepare()
    phone.start("take-1", 600)
    setattr(rig.faults, fault, True)
    rig.pull_cable()
    rig.plug_cable()
    rig.shell_history.clear()
    assert connect_to(rig).status().state is PhoneState.RECORDING
    assert rig.shell_history == []


def test_another_key_is_replaced_only_once_all_is_collected(plug_in, connect_to, tmp_path):
    rig = plug_in()
    phone = connect_to(rig)
    record(phone, "take-1")
    record(phone, "take-2")
    rig.kill_app()
    rig.faults.other_signing_key = True

    def collect_one(old_app):
        recording_id = old_app.recordings()[0].recording_id
        old_app.copy(recording_id, PhoneRecordingFolder(tmp_path / recording_id))
        old_app.delete(recording_id)

    with pytest.raises(PhoneError, match=r"not been copied \(take-1, take-2\)"):
        connect_to(rig)
    with pytest.raises(PhoneError, match=r"not been copied \(take-2\)"):
        connect_to(rig, collect=collect_one)
    assert not uninstalled(rig)

    hello = connect_to(rig, collect=collect_one).hello()
    assert hello.apk_sha256 == apk_sha256() and hello.camera_permission
    assert sorted(path.name for path in tmp_path.iterdir()) == ["take-1", "take-2"]


def test_an_app_that_cannot_be_asked_is_never_uninstalled(plug_in, connect_to, monkeypatch):
    monkeypatch.setattr(connect, "LAUNCH_TIMEOUT_S", 0)
    rig = plug_in(other_signing_key=True, app_crashes=True)
    with pytest.raises(PhoneError, match="may hold recordings"):
        connect_to(rig)
    assert not uninstalled(rig)


def test_a_frozen_app_is_noticed_and_woken(plug_in, connect_to, monkeypatch):
    rig = plug_in()
    phone = connect_to(rig)
    rig.press_home(freeze=True)
    monkeypatch.setattr(client, "HEARTBEAT_TIMEOUT_S", 0.05)
    monkeypatch.setattr(connect, "HEARTBEAT_TIMEOUT_S", 0.05)
    with pytest.raises(PhoneError, match="does not answer"):
        phone.status()
    assert connect_to(rig).hello().on_screen


def test_a_restarted_phone_has_other_clocks(plug_in, connect_to):
    rig = plug_in()
    _, before = connect_to(rig).probe()
    rig.reboot()
    _, after = connect_to(rig).probe()
    assert after.boot_id != before.boot_id
    assert after.phone_sent_boot_ns < before.phone_sent_boot_ns
