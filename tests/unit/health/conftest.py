import pytest
from health_host import HealthHost


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return HealthHost(tmp_path, monkeypatch)


@pytest.fixture
def judge(machine):
    return machine.judge
