"""Tests that start real programs or small servers on this machine, but no lab."""

import pytest


@pytest.fixture(scope="session")
def docker_engine():
    """Replaces the parent folder's fixture, which would start Docker."""
