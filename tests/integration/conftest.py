import pytest
from lab import engine


@pytest.fixture(scope="session", autouse=True)
def docker_engine():
    with engine.running():
        yield
