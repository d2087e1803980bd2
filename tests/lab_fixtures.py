"""pytest fixtures for the tests that use a lab. A Molecule scenario brings its own `lab`."""

import pytest
from lab import lab as lab_module
from lab.controller import Controller


@pytest.fixture(scope="module")
def lab():
    with lab_module.running() as running:
        yield running


@pytest.fixture
def new_host(lab):
    """Boot hosts that last for one test."""
    hosts = []

    def boot(name="gpu-01", profile="t4", **options):
        hosts.append(lab.add_host(name, profile, **options))
        return hosts[-1]

    yield boot
    for host in hosts:
        lab.remove_host(host)


@pytest.fixture
def controller(lab):
    return lambda *hosts, **variables: Controller(lab, hosts, variables)
