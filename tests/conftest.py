from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import operands
from hypothesis import settings
from operator_builders import BOOT

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Captures from real hosts, which are not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the folder of real captures is not beside the checkout")
    return folder


@pytest.fixture
def soon_after_the_boot(monkeypatch):
    """How long a validator has been at a stage must not depend on how long the other tests took."""
    monkeypatch.setattr(operands, "time", SimpleNamespace(time=lambda: BOOT + 100))
