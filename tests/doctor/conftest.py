import pytest
from serial.tools import list_ports

from m3pd.drivers import ports
from m3pd.recorder.doctor import computer
from m3pd.tools.face.model_files import FOLDER_VARIABLE


@pytest.fixture(autouse=True)
def serial_ports(monkeypatch, tmp_path):
    """No real device is listed, and the face model is never downloaded."""
    listed = []
    monkeypatch.setattr(list_ports, "comports", lambda: listed)
    monkeypatch.setattr(ports, "hid_oximeter_paths", list)
    monkeypatch.setattr(computer, "hid_oximeter_paths", list)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "no face model"))
    return listed
