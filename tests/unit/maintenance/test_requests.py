"""The small readers behind reboots: windows, selectors, conditions, Slurm and request names."""

import subprocess
import sys
from datetime import datetime

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal, finding
from ansible_collections.baremetal.gpu.plugins.module_utils.host import workload
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.options import Mirror
from ansible_collections.baremetal.gpu.plugins.module_utils.slurm import install
from ansible_collections.baremetal.gpu.plugins.module_utils.slurm import node as slurm
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster import conditions, cordon, credentials
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.nodes import Node
from ansible_collections.baremetal.gpu.plugins.plugin_utils.maintenance import batches, slurm_archive
from ansible_collections.baremetal.gpu.plugins.plugin_utils.reports.tasks import summary
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings import schedules, selectors
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import Settings
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("window", "moment", "is_open"),
    [
        ("Sat,Sun", "2026-12-26T12:00+01:00", True),
        ("Sat,Sun", "2026-12-25T23:30+00:00", True),
        ("Sat,Sun", "2026-12-25T23:30+01:00", False),
        ("Friday 22:00-04:00", "2026-12-26T03:59+01:00", True),
        ("Friday 22:00-04:00", "2026-12-25T03:59+01:00", False),
        ("Sun-Tue 23:00 - 1:00", "2026-12-28T00:30+01:00", True),
        ("02:00-24:00", "2026-07-01T01:59+02:00", False),
    ],
)
def test_windows_are_in_local_time(window, moment, is_open):
    assert (
        schedules.is_open(schedules.windows("w", window), "Europe/Oslo", datetime.fromisoformat(moment).timestamp())
        == is_open
    )


@given(st.integers(0, 1439), st.integers(0, 1439), st.integers(0, 2**31))
def test_a_window_and_its_reverse_share_out_the_day(start, end, now):
    first, second = (f"{minute // 60}:{minute % 60:02}" for minute in (start, end))
    if start == end:
        with pytest.raises(Refusal):
            schedules.windows("w", f"{first}-{second}")
    else:
        assert schedules.is_open([f"{first}-{second}"], "UTC", now) != schedules.is_open(
            [f"{second}-{first}"], "UTC", now
        )


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("tier=spot", True),
        ("tier == spot, !pin", True),
        ("tier!=spot", False),
        ("a.b/c in (x, y),tier", True),
        ("pin notin (x)", True),
        ("pin", False),
        ("", False),
    ],
)
def test_selectors(selector, matches):
    assert selectors.matches(selector, {"tier": "spot", "a.b/c": "y"}) == matches


@pytest.mark.parametrize(
    ("cgroup", "uid"),
    [
        (
            "0::/kubepods.slice/kubepods-pod0a1b2c3d_0000_4000_8000_000000000001.slice/cri-1.scope",
            "0a1b2c3d-0000-4000-8000-000000000001",
        ),
        ("5:cpu:/kubepods/burstable/pod" + "ab" * 16 + "/1", "ab" * 16),
        ("0::/user.slice", None),
    ],
)
def test_a_gpu_process_is_tied_to_its_pod(tmp_path, cgroup, uid):
    (tmp_path / "7/fd").mkdir(parents=True)
    (tmp_path / "7/fd/3").symlink_to("/dev/nvidia0")
    (tmp_path / "7/cgroup").write_text(cgroup)
    found = workload.observe(tmp_path)
    assert (list(found.gpu_job_pods.values()), found.loose_gpu_pids) == (([uid], []) if uid else ([], [7]))


def node(annotations=None, **condition):
    listed = [{"type": "AdminSafeReboot", "status": "True", **condition}]
    return Node({"metadata": {"name": "n", "annotations": annotations or {}}, "status": {"conditions": listed}})


@given(st.text(), st.text())
def test_any_condition_gives_one_printable_request_that_a_repeat_replaces(reason, message):
    first, second = (conditions.requests(node(reason=reason, message=message, lastTransitionTime=at))[0] for at in "12")
    assert (first.reason.isprintable(), len(first.reason) <= 500, first.id != second.id) == (True, True, True)


def test_a_request_that_someone_sets_again_is_no_longer_the_one_that_was_served():
    message = f"{conditions.SIGNATURE}run-1 at 08:00"
    found = [conditions.requests(node(message=message, lastTransitionTime=at))[0] for at in ("08:00", "08:05")]
    assert [each.batch for each in found] == ["run-1", conditions.UNSIGNED]


def test_a_mode_that_is_unknown_is_safe_and_named():
    odd = node({conditions.MODE: "immediate"})
    assert (conditions.requests(odd)[0].mode, "'immediate'" in conditions.warnings(odd)[0].evidence) == ("safe", True)


def test_cordon_format_1_opens_and_a_later_one_is_refused():
    ours = node(
        {
            cordon.ANNOTATION: '{"format": 1, "operation": "1f", "turn": 3, "reason": "r"}',
            cordon.LAST_MAINTENANCE: '{"format": 1, "turn": 2}',
        }
    )
    assert (cordon.is_for_maintenance(ours), cordon.last_token(ours)) == (True, 3)
    with pytest.raises(Refusal, match="record_unreadable"):
        cordon.last_token(node({cordon.ANNOTATION: '{"format": 2}'}))


@pytest.mark.parametrize(
    ("state", "reason", "ours"),
    [
        ("DOWN+DRAIN", "baremetal.gpu maintenance: x : Not responding", True),
        ("IDLE", "baremetal.gpu maintenance: x", False),
        ("IDLE+DRAIN", "a=b State=DOWN [y@z]", False),
        ("DOWN", "reboot requested : reboot issued : reboot timed out", True),
        ("DOWN+DRAIN", "Reboot ASAP : reboot issued : reboot timed out", True),
        ("DOWN+DRAIN", "theirs : reboot issued : reboot timed out", False),
    ],
)
def test_whose_drain_it_is(state, reason, ours):
    listing = f"NodeName=n\n   State={state} ThreadsPerCore=1\n   Reason={reason} [root@2026-12-25T11:31:54]\n"
    found = slurm.parse("n", listing, "7 ana 2026-12-25T08:00:00\n")
    assert (found.reason, found.cordoned_by_us, list(found.jobs)) == (reason, ours, ["7"])


@pytest.mark.parametrize("name", ["USERS", "PARTITION", "ACCOUNT", "NAMES", "QOS", "LICENSES"])
def test_no_default_of_squeue_or_scancel_hides_a_job(tmp_path, monkeypatch, name):
    programs = {
        "scontrol": "echo '   State=MIXED'",
        "squeue": f'test -n "$SQUEUE_{name}" || echo 7 ana today',
        "scancel": f'test -n "$SCANCEL_PARTITION" || echo "$@" >{tmp_path}/signalled',
    }
    for program, script in programs.items():
        (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv(f"SQUEUE_{name}", "other")
    monkeypatch.setenv("SCANCEL_PARTITION", "other")
    node = slurm.describe("n")
    assert list(node.jobs) == ["7"]
    slurm.terminate(node)
    assert (tmp_path / "signalled").read_text().split()[-1] == "7"


def test_a_sites_own_slurm_programs_get_no_advice():
    own = {
        "RebootProgram": "/x",
        "HealthCheckProgram": "/nhc",
        "HealthCheckInterval": "300 sec",
        "ResumeTimeout": "600 sec",
    }
    assert list(install.advice(own)) == []
    (advice,) = install.advice(own | {"HealthCheckInterval": "0 sec"})
    assert advice.remedy == "Add HealthCheckInterval=300"


def test_slurms_programs_need_only_python(tmp_path):
    (tmp_path / "a.pyz").write_bytes(slurm_archive.build({}))
    probe = f"import sys; sys.path.insert(0, '{tmp_path}/a.pyz'); import baremetal_gpu.slurm.programs"
    assert subprocess.run([sys.executable, "-IS", "-c", probe], check=False).returncode == 0


def test_a_request_keeps_its_name_only_while_it_may_be_unfinished():
    first = batches.name("bios", [], [], False, 100)
    assert batches.name("bios", [first], [first], False, 10**6) == first
    assert batches.name("bios", [], [first], True, 200) == first
    assert first not in (
        batches.name("bios", [], [first], False, 100),
        batches.name("bios", [], [first], True, 10**6),
        batches.name("fans", [first], [], False, 100),
    )


def test_a_cluster_is_used_only_when_it_is_named():
    def named(variables, **environment):
        return credentials.named_by(Settings(variables, None), environment)

    assert named({}, KUBECONFIG="/k", K8S_AUTH_HOST=" ") is None
    assert named({"baremetal_gpu_kubeconfig": "/a"}, K8S_AUTH_HOST="b").kubeconfig == "/a"
    given_ = named({}, K8S_AUTH_HOST="k.example:6443/", K8S_AUTH_API_KEY="s3cret", K8S_AUTH_VERIFY_SSL="False")
    assert given_.inline["clusters"][0]["cluster"] == {
        "server": "https://k.example:6443",
        "insecure-skip-tls-verify": True,
    }
    assert "s3cret" not in f"{given_} {given_!r}"


def test_a_mirrors_password_never_goes_to_nvidia():
    login = {"username": "me", "password": "s3cret"}
    assert [Mirror.from_options(login | more).access.password for more in ({}, {"repository": "https://m/"})] == [
        "",
        "s3cret",
    ]


def test_the_artifact_stays_small_and_has_the_worst_hosts():
    hosts = {f"h{n}": ("busy", finding("host_busy", "x")) for n in range(1000)} | {"z": ("sick", finding("xid", "x"))}
    artifact = summary.artifact("site", hosts)
    assert (artifact["counts"], len(artifact["attention"]), artifact["attention"][0]["host"]) == (
        {"busy": 1000, "sick": 1},
        50,
        "z",
    )
