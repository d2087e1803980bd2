"""Reading apt's and dnf's answers about updates, and keeping a rollout's versions."""

from dataclasses import replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.pools.status import (
    Configuration,
    PoolStatus,
    Revision,
    Rollout,
    Spec,
)
from ansible_collections.baremetal.gpu.plugins.module_utils.updates import apt_updates, dnf_updates
from ansible_collections.baremetal.gpu.plugins.module_utils.updates.model import UpdatePolicy
from ansible_collections.baremetal.gpu.plugins.plugin_utils.pools import nodepool, rollouts
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings import update_policy
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import Settings
from ansible_collections.baremetal.gpu.plugins.plugin_utils.updates import freeze
from hypothesis import given
from hypothesis import strategies as st

SOURCES = """\
Package files:
 100 /var/lib/dpkg/status
     release a=now
 500 http://mirror.example/ubuntu noble-security/main amd64 Packages
     release v=24.04,o=Ubuntu,a=noble-security,n=noble,l=Ubuntu,c=main,b=amd64
     origin mirror.example
 500 http://mirror.example/ubuntu noble-updates/main amd64 Packages
     release v=24.04,o=Ubuntu,a=noble-updates,n=noble,l=Ubuntu,c=main,b=amd64
     origin mirror.example
"""
UPDATES, SECURITY = (
    f"        500 http://mirror.example/ubuntu noble-{each}/main amd64 Packages\n" for each in ("updates", "security")
)
STATUS = "        100 /var/lib/dpkg/status\n"
DNF_TABLE = """\
Dependencies resolved.
================================================================================
 Package               Arch       Version                    Repository    Size
================================================================================
Installing:
 kernel-core           x86_64     5.14.0-611.el9             baseos        18 M
Upgrading:
 glibc                 i686       2.34-168.el9               baseos       1.9 M
 glibc                 x86_64     2.34-168.el9               baseos       2.0 M
 a-package-with-a-very-long-name
                       noarch     1:3.2-1.el9                appstream     10 k
     replacing  its-old-name.noarch 1:3.1-1.el9
Removing:
 kernel-core           x86_64     5.14.0-427.el9             @baseos       65 M
Skipping packages with broken dependencies:
 node-plugin           noarch     2-1                        updates      6.0 k

Transaction Summary
"""
POOL = PoolStatus(
    "train",
    "uid",
    Spec(),
    [Revision(1, Configuration("580", "open", "1.20.0"), 0)],
    1,
    rollout=Rollout("r", 1, "me", 0),
)
ALL = UpdatePolicy("all")
names = st.sampled_from(["bash", "libc6", "libc6:i386", "g++-13", "python3.12"])
plans = st.lists(
    st.dictionaries(names, st.sampled_from(["1-1", "2:1.0~rc1-1", "1.10+b1", "1.9"])), min_size=1, max_size=4
)


def table(name, *rows):
    return f"{name}:\n  Installed: 1\n  Candidate: 3\n  Version table:\n" + "".join(rows)


def test_a_security_update_is_found_behind_a_newer_ordinary_one_and_not_below_the_installed():
    policies = (
        table("behind", f"     3 500 (phased 10%)\n{UPDATES}", f"     2 500\n{SECURITY}", f" *** 1 100\n{STATUS}")
        + table("both:i386", f"     3 500\n{UPDATES}{SECURITY}", f" *** 1 100\n{STATUS}")
        + table("fixed", f"     3 500\n{UPDATES}", f" *** 2 500\n{SECURITY}{STATUS}", f"     1 500\n{SECURITY}")
        + table("barred", f"     3 500\n{UPDATES}", f"     2 -1\n{SECURITY}", f" *** 1 100\n{STATUS}")
    )
    assert apt_updates.security_versions(SOURCES, policies) == {"behind": "2", "both:i386": "3"}


@pytest.mark.parametrize(
    ("release", "own", "other"),
    [
        ("6.8.0-64-generic", "linux-headers-6.8.0-64", "linux-headers-6.8.0-6-generic"),
        ("6.8.0-64-generic", "linux-modules-nvidia-580-server-6.8.0-64-generic", "linux-image-generic-hwe-24.04"),
        ("6.12.48+deb13-cloud-amd64", "linux-kbuild-6.12.48+deb13", "linux-image-6.12.4+deb13-cloud-amd64"),
    ],
)
def test_a_deb_belongs_to_the_kernel_in_its_name(release, own, other, tmp_path):
    apt = apt_updates.AptUpdater(tmp_path)
    assert [apt.is_part_of_kernel(name, "1", release) for name in (own, other)] == [True, False]
    assert [apt.release_of(f"linux-image-{each}", "1") for each in (release, "generic")] == [release, ""]


def test_dnfs_table_keeps_architectures_and_epochs_apart():
    rows = dnf_updates.tables(DNF_TABLE, "x86_64")
    assert [dnf_updates.spelt(*each) for each in rows["Upgrading"]] == [
        "glibc-2.34-168.el9.i686",
        "glibc-2.34-168.el9",
        "a-package-with-a-very-long-name-1:3.2-1.el9",
    ]
    assert rows["Installing"] + rows["Removing"] == [("kernel-core", f"5.14.0-{each}.el9") for each in (611, 427)]


@given(plans, plans)
def test_a_rollouts_versions_never_change_and_survive_the_nodepool(first, later):
    status = freeze.with_versions(POOL, ALL, [("ubuntu", each) for each in first], 60)
    kept = freeze.frozen(status, ALL, "ubuntu")
    assert kept.keys() == {name for each in first for name in each}
    assert all(any(each.get(name) == version for each in first) for name, version in kept.items())
    assert freeze.with_versions(status, ALL, [("ubuntu", each) for each in later], 120) == status
    assert nodepool.from_json({"metadata": {"name": "train"}, "status": nodepool.to_json(status)}) == status


def test_the_versions_end_with_their_rollout_or_their_policy():
    status = freeze.with_versions(POOL, ALL, [("ubuntu", {"a": "1.9-1"}), ("ubuntu", {"a": "1.10-1"})], 60)
    stopped = replace(status, rollout=replace(status.rollout, state="stopped"))
    assert [freeze.frozen(each, ALL, "ubuntu") for each in (status, rollouts.resume(stopped, 99))] == [
        {"a": "1.10-1"}
    ] * 2
    ended = (stopped, rollouts.finish(status), rollouts.abort(status, ""), rollouts.start(stopped, "me", 99))
    assert [freeze.frozen(each, ALL, "ubuntu") for each in ended] == [None] * 4
    assert (freeze.frozen(status, UpdatePolicy("security"), "ubuntu"), freeze.frozen(status, ALL, "rocky")) == (
        None,
    ) * 2


def policy_of(**variables):
    return update_policy.of(
        Settings({f"gpu_node_pool_{name}": each for name, each in variables.items()}, None).of("gpu_node_pool")
    )


def test_updates_are_off_unless_asked_for():
    assert not any(each.is_on for each in (policy_of(), policy_of(os_updates=False), policy_of(os_updates="None")))
    assert policy_of(os_updates="All", update_also="slurm, kubelet") == UpdatePolicy("all", "", ["kubelet", "slurm"])
    assert policy_of(kernel="5.14.0-611.5.1.el9_7.aarch64+64k").is_on


@pytest.mark.parametrize(
    "variables",
    [{"os_updates": True}, {"kernel": "latest"}, {"kernel": 6.8}, {"kernel": "6.8.0-1 x"}, {"update_also": ["driver"]}],
)
def test_a_setting_that_is_not_clear_is_refused(variables):
    with pytest.raises(Refusal, match="invalid_setting"):
        policy_of(**variables)


def test_the_hosts_of_a_pool_must_agree_except_on_the_trial():
    assert update_policy.agreed("train", {"a": ALL, "b": replace(ALL, require_trial_boot=False)}) == ALL
    with pytest.raises(Refusal, match="gpu_node_pool_os_updates is 'all' for a and 'none' for b"):
        update_policy.agreed("train", {"a": ALL, "b": UpdatePolicy()})
