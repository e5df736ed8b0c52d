import pytest

from m3pd.drivers.simulated.belt import SimulatedBelt
from m3pd.drivers.simulated.cuff import SimulatedCuff
from m3pd.drivers.simulated.oximeter import SimulatedOximeter
from m3pd.tools.synthetic.subject import Subject


@pytest.fixture
def subject():
    return Subject(seed=1)


@pytest.fixture
def oximeter(subject):
    signals = subject.pulse, subject.heart_rate_bpm, subject.spo2_percent
    with SimulatedOximeter(*signals, transport="pty") as device:
        yield device


@pytest.fixture
def belt(subject):
    with SimulatedBelt(subject.breath, transport="pty") as device:
        yield device


@pytest.fixture
def cuff():
    with SimulatedCuff(lambda _: (131, 84, 66), transport="pty") as device:
        yield device
