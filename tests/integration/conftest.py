import pytest
from lab import engine
from lab import lab as lab_module


@pytest.fixture(scope="session", autouse=True)
def docker_engine():
    with engine.running():
        yield


@pytest.fixture(scope="module")
def lab():
    with lab_module.running() as running:
        yield running
