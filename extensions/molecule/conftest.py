import pytest
from lab import scenario
from lab.controller import Controller


@pytest.fixture(scope="session")
def running():
    return scenario.attach()


@pytest.fixture(scope="session")
def lab(running):
    return running.lab


@pytest.fixture(scope="session")
def ansible(running):
    return Controller(running.lab, list(running.hosts.values()))
