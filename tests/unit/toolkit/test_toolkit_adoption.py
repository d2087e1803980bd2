"""Which toolkit a host keeps, with a package manager and a repository that only list packages."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.model import (
    Build,
    Installed,
    PackageSet,
    Transaction,
)
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.moves import Sets
from ansible_collections.baremetal.gpu.plugins.module_utils.toolkit import ensure
from ansible_collections.baremetal.gpu.plugins.module_utils.toolkit.ensure import PACKAGES
from builders import observation

OFFERED = ("1.19.1-1", "1.20.0-1", "1.20.1-1")
BASE = "nvidia-container-toolkit-base"


def whole(version):
    return dict.fromkeys(PACKAGES, version)


@pytest.fixture
def plan(monkeypatch):
    def make(installed, ours=None, **options):
        catalogue = SimpleNamespace(
            builds=lambda: [Build(name, version) for name in PACKAGES for version in OFFERED],
            simulate=lambda *_args, **_options: Transaction({}, []),
            source_files=lambda: {"/nonexistent/entry": "text"},
        )
        manager = SimpleNamespace(
            suffix=".deb",
            helpers=(),
            installed=lambda: {name: Installed(version, held=True) for name, version in installed.items()},
            catalogue=lambda *_args: nullcontext(catalogue),
            pin_files=lambda *_args: {},
        )
        monkeypatch.setattr(ensure.managers, "for_system", lambda _system: manager)
        monkeypatch.setattr(ensure.refresh, "ensure", lambda *_args, **_options: None)
        record = SimpleNamespace(get=lambda *_args: ours and Sets(PackageSet(ours, whole(ours), whole(ours))))
        defaults = {name: each.get("default") for name, each in ensure.ARGUMENTS.items()}
        return ensure.ensure(ensure.Request.from_options(defaults | options), observation(), record, apply=False)

    return make


POOLS_CHOICE = {"version": "1.20.0", "keep_newer": True}


@pytest.mark.parametrize(
    ("installed", "ours", "options", "version", "installs"),
    [
        pytest.param({}, None, {}, "1.20.0-1", True, id="bare"),
        pytest.param(whole("1.20.2-1"), None, {}, "1.20.2-1", False, id="newer than any on offer"),
        pytest.param(whole("1.19.1-1"), None, {}, "1.19.1-1", False, id="older"),
        pytest.param({BASE: "1.20.2-1"}, None, {}, "1.20.2-1", False, id="base alone"),
        pytest.param(whole("1.17.8-1"), None, {}, "1.20.0-1", True, id="without the CDI refresh"),
        pytest.param(whole("1.19.1-1") | {PACKAGES[0]: "1.20.1-1"}, None, {}, "1.20.1-1", True, id="mixture"),
        pytest.param(whole("1.20.2-1"), None, {"version": "1.20.0"}, "1.20.0-1", True, id="downgrade asked for"),
        pytest.param(whole("1.20.2-1"), None, POOLS_CHOICE, "1.20.2-1", False, id="joins a pool"),
        pytest.param(whole("1.19.1-1"), None, POOLS_CHOICE, "1.20.0-1", True, id="catches up with its pool"),
        pytest.param(whole("1.20.2-1"), "1.20.0-1", POOLS_CHOICE, "1.20.2-1", False, id="upgraded by hand"),
        pytest.param(whole("1.19.1-1"), "1.20.0-1", {}, "1.20.0-1", True, id="downgraded by hand"),
        pytest.param(whole("1.20.1-1"), "1.20.1-1", POOLS_CHOICE, "1.20.0-1", True, id="its pool rolls back"),
    ],
)
def test_the_toolkit_that_a_host_ends_with(plan, installed, ours, options, version, installs):
    result = plan(installed, ours, **options)
    assert (result["version"], f"install toolkit {version}" in result["changes"]) == (version, installs)


def test_adopting_adds_no_repository(plan):
    assert plan(whole("1.20.2-1"))["changes"] == ["adopt the packages of toolkit 1.20.2-1"]
