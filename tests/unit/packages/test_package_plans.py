"""A transaction's plan, and the names that dnf needs for it."""

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import commands, serial
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.outcome import Outcome
from ansible_collections.baremetal.gpu.plugins.module_utils.driver import request
from ansible_collections.baremetal.gpu.plugins.module_utils.host import boot
from ansible_collections.baremetal.gpu.plugins.module_utils.packages import dnf_formats, kernels, plans
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.model import (
    Build,
    Installed,
    PackageSet,
    Transaction,
)
from hypothesis import given
from hypothesis import strategies as st

PACKAGES = st.dictionaries(st.sampled_from("abcde"), st.sampled_from("123"))


def planned(installs, before):
    installed = {name: Installed(version) for name, version in before.items()}
    plan = plans.of(Transaction({"driver": "1", **installs}, []), ["driver"], installed)
    return serial.load(PackageSet, serial.dump(PackageSet("1", {"driver": "1"}, {}, plan=plan))), installed


@given(PACKAGES, PACKAGES, PACKAGES)
def test_a_transaction_passes_only_if_the_plan_showed_all_of_it(installs, before, actual):
    target, installed = planned(installs, before)
    plans.show("driver", target, [], installed, outcome := Outcome())
    shown = set(outcome.diff[0]["after"].splitlines())
    try:
        plans.check(lambda: Transaction(actual, []), target, [], installed)
        passed = True
    except Refusal:
        passed = False
    assert passed == ({f"{name} {version}" for name, version in actual.items()} <= shown)


@given(PACKAGES, PACKAGES, PACKAGES)
def test_a_plan_never_takes_back_what_others_have_changed_since(installs, before, since):
    target, _installed = planned(installs, before)
    now = {name: Installed(version) for name, version in (before | since).items()}
    moved = {name for name in since if since[name] != before.get(name)}
    assert plans.outstanding(target, now) == {name: installs[name] for name in installs.keys() - moved}


def test_a_set_without_a_plan_asks_for_no_metapackage_and_no_old_kernels_headers(monkeypatch):
    monkeypatch.setattr(boot, "next_kernel", lambda _running: "99.2-amd64")
    helpers = ["linux-headers-99.1-amd64", "linux-headers-99.2-amd64", "linux-headers-amd64", "infiniband-diags"]
    assert plans.unplanned_helpers(PackageSet("1", {}, {}, helpers), {}) == helpers[1::2]


@pytest.mark.parametrize(
    ("name", "is_image"),
    [
        *((name, True) for name in ("linux-image-unsigned-99.1-generic", "kernel", "kernel-64k-core")),
        *((name, False) for name in ("linux-image-generic", "kernel-headers", "kernel-devel-matched")),
    ],
)
def test_kernel_images(name, is_image):
    assert bool(kernels.changed_by(Transaction({name: "1"}, []), [])) == is_image


def test_years_of_excluded_builds_fit_a_command_line():
    builds = [
        Build(f"nvidia-driver-part-{part}", f"3:580.{each}.01-1.el9") for part in range(40) for each in range(150)
    ]
    words = dnf_formats.exclusions(builds)
    assert sum(map(len, words)) > 131_072
    assert commands.run(["true", *words]).ok
    listed = {each for word in words for each in word.removeprefix("--exclude=").split(",")}
    assert listed == {f"{each.name}-{each.version}" for each in builds}


def test_rpms_that_are_installed_side_by_side_keep_names_of_their_own():
    rows = [f"{name} x86_64 (none):5.14.0-{each}.el9" for name in ("kernel-devel", "kernel-core") for each in (611, 70)]
    found = dnf_formats.installed("\n".join([*rows, "libnvidia-ml i686 3:580.1-1", "libnvidia-ml x86_64 3:580.1-1"]))
    assert {dnf_formats.exact(*each) for each in found.items()} == {
        "kernel-devel-5.14.0-611.el9",
        "kernel-devel-5.14.0-70.el9",
        "kernel-core-5.14.0-611.el9",
        "libnvidia-ml-3:580.1-1.i686",
        "libnvidia-ml-3:580.1-1",
    }


@pytest.mark.parametrize("value", ["opencl, Video", ["video", "opencl", "video", None]])
def test_libraries_are_a_list_or_words(value):
    assert request.libraries("libraries", value) == ["video", "opencl"]


@pytest.mark.parametrize("value", ["cuda", True, {"video": 1}, [["video"]]])
def test_other_libraries_are_refused(value):
    with pytest.raises(Refusal, match="video, graphics, opencl"):
        request.libraries("libraries", value)
