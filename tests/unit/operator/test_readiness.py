"""When a node is ready: in site.yml, in doctor.yml, and when it returns from maintenance."""

from dataclasses import replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.operation import (
    FIRST_INSTALL,
)
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import timestamp
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import operands, readiness, service
from builders import boot_id
from hypothesis import given, settings
from hypothesis import strategies as st
from model.api import merged
from operator_builders import (
    BOOT,
    DEPLOY,
    GPU,
    LAYOUT,
    OPERATION,
    SLICE,
    STATE,
    OneNode,
    crashing,
    cuda_fails,
    host,
    operand,
    pod,
    running,
    validator,
)

pytestmark = pytest.mark.usefixtures("soon_after_the_boot")


def test_a_sound_node_is_ready_and_no_log_is_read():
    cluster = OneNode({GPU: 8})
    assert (cluster.site(), cluster.doctor(), cluster.judge(cluster.noted())) == (None, [], service.Awaited())
    assert cluster.logs_read == 0


def test_allocatable_gpus_do_not_excuse_a_failing_cuda_stage():
    cluster = OneNode({GPU: 8}, cuda_fails())
    found, awaited = cluster.site(), cluster.judge(OneNode({GPU: 8}).noted())
    assert found.evidence == (
        "ns/nvidia-operator-validator-x is at cuda-validation (running), and logged "
        '"pod nvidia-cuda-validator-x is curently in Pending phase"; its test pod ns/nvidia-cuda-validator-x is at '
        'cuda-validation (CrashLoopBackOff), and logged "Failed to allocate device vector A (error code unknown '
        'error)! [Vector addition of 50000 elements]".'
    )
    assert [found.code] == [awaited.code] == cluster.doctor() == ["validator_stuck"]
    assert "Failed to allocate" in awaited.what
    assert not awaited.inherited


@pytest.mark.parametrize("skew", [-86400, 0, 86400])
def test_only_a_pass_on_this_boot_counts_whatever_the_controller_s_clock_says(skew):
    seen, before = host(booted=BOOT + skew), OneNode({GPU: 8}).noted()
    stale, fresh = (OneNode({GPU: 8}, [validator(at=BOOT + skew + offset)]) for offset in (-60, 30))
    assert "has not run on this boot" in stale.judge(before, seen).what
    assert (stale.site(seen).code, stale.doctor(seen)) == ("validator_stuck", ["validator_pending"])
    assert (fresh.judge(before, seen).what, fresh.site(seen)) == ("", None)


def test_a_clock_that_was_stepped_since_the_validator_passed():
    assert OneNode({GPU: 8}).site(replace(host(booted=BOOT + 7200), validated=True)) is None


def test_what_a_node_offered_on_its_last_boot_does_not_count():
    cluster = OneNode({GPU: 8}, [])
    seen = replace(host(), system=replace(host().system, boot_id=boot_id(2)))
    assert cluster.judge(cluster.noted(), seen).what == "Node n1 to be Ready"


def test_a_validator_that_is_being_replaced_has_not_passed():
    ending = merged(validator(), {"metadata": {"deletionTimestamp": timestamp()}})
    assert OneNode({GPU: 8}, [ending]).doctor() == ["validator_pending"]
    assert OneNode({GPU: 8}, [ending, validator()]).doctor() == []


@pytest.mark.parametrize(
    ("pods", "count", "hopeless"),
    [
        (cuda_fails(), 2, True),
        (cuda_fails(restarts=1), 2, False),
        (cuda_fails(), 8, False),  # Its fabric may be training.
        (cuda_fails(at=BOOT + 700), 8, True),
        ([cuda_fails()[0], pod(operands.CUDA_TEST, [crashing("cuda-validation", BOOT + 5, 9)])], 2, False),
        ([validator(crashing("toolkit-validation", BOOT + 40, restarts=12))], 2, False),
        ([validator(crashing("toolkit-validation", BOOT - 40, restarts=12), at=BOOT - 900)], 2, False),
        ([validator(crashing("toolkit-validation", BOOT + 400, 12, reason="Unknown"))], 2, False),
        ([validator(crashing("toolkit-validation", BOOT + 400, restarts=12))], 2, True),
    ],
)
def test_only_crashes_that_a_start_up_does_not_explain_are_hopeless(pods, count, hopeless):
    awaited = OneNode({GPU: count}, pods).judge(OneNode({GPU: count}).noted(host(count)), host(count))
    assert (bool(awaited.what), awaited.hopeless) == (True, hopeless)


def test_an_attempt_that_is_under_way_is_waited_for():
    pods = cuda_fails()
    pods[1]["status"]["initContainerStatuses"][0]["state"] = {"running": {"startedAt": timestamp(BOOT + 95)}}
    assert not OneNode({GPU: 2}, pods).judge(OneNode({GPU: 2}).noted(host(2)), host(2)).hopeless


def test_the_test_pod_of_a_validator_that_was_replaced_condemns_nothing():
    pods = [validator(running("cuda-validation", BOOT + 95, ready=False), at=BOOT + 95), cuda_fails()[1]]
    assert not OneNode({GPU: 2}, pods).judge(OneNode({GPU: 2}).noted(host(2)), host(2)).hopeless


@pytest.mark.parametrize(("then", "code"), [([validator()], None), (cuda_fails(4, BOOT + 95), "validator_stuck")])
def test_site_waits_for_one_more_attempt_since_it_may_have_mended_the_cause(then, code, monkeypatch):
    cluster, polls = OneNode({GPU: 2}, cuda_fails()), [then]
    monkeypatch.setattr(readiness.time, "sleep", lambda _seconds: setattr(cluster, "pods", polls.pop()))
    found = readiness.await_gpus(cluster, {"a": host(2)}, "ns", timeout=900).get("a")
    assert (found and found.code, polls) == (code, [])


def test_a_validator_that_is_starting_after_many_boots_is_no_fault_and_no_excuse():
    cluster = OneNode({GPU: 8}, [validator(running("cuda-validation", BOOT + 30, ready=False, restarts=7))])
    assert (cluster.doctor(), cluster.noted().failing_before) == (["validator_pending"], [])


def test_a_validator_that_failed_before_is_not_held_against_the_change():
    cluster = OneNode({GPU: 8}, cuda_fails())
    awaited = cluster.judge(cluster.noted())
    assert (bool(awaited.what), awaited.inherited) == (True, True)


@pytest.mark.parametrize(("created", "replaced"), [(BOOT - 10**6, True), (BOOT + 200, False)])
def test_a_validator_that_looked_before_the_driver_was_loaded_gets_another_look(created, replaced):
    stage = running("driver-validation", max(created, BOOT + 5), ready=False)
    cluster = OneNode({}, [validator(stage, created=created)])
    cluster.logs[f"{operands.VALIDATOR}-x"] = f"{operands.GAVE_UP_ON_HOST} on the host\nretrying\n"
    awaited = cluster.judge(OneNode({GPU: 8}).noted())
    assert (bool(cluster.deleted), awaited.hopeless) == (replaced, not replaced)


def test_a_cluster_without_a_validator_says_what_was_not_checked():
    cluster = OneNode({GPU: 8}, [])
    awaited = cluster.judge(cluster.noted())
    assert (awaited.what, awaited.unchecked, awaited.unchecked.fatal) == ("", cluster.site(), False)
    assert cluster.doctor() == ["node_not_validated"]
    assert "has not run" in cluster.judge(OneNode({GPU: 8}).noted()).what


def test_a_first_install_waits_for_no_operand():
    cluster = OneNode({}, [validator(crashing("toolkit-validation", BOOT + 400, 12))])
    assert cluster.judge(replace(OPERATION, purpose=FIRST_INSTALL, rebooted=True)) == service.Awaited()


SLICED = {f"{GPU}.replicas": "4"}
MIXED = {f"{SLICE}.count": "56", f"{GPU}.replicas": "0", f"{GPU}.count": "8"}
SINGLE = {f"{GPU}.product": "NVIDIA-H100-MIG-1g.10gb", f"{GPU}.count": "56"}


@pytest.mark.parametrize(
    ("cluster", "missing"),
    [
        (OneNode({GPU: 7}), "7 of 8 GPUs"),
        (OneNode({GPU: 8}, labels=SLICED), f"8 of 32 {GPU}"),
        (OneNode({GPU: 32}, labels=SLICED), ""),
        (OneNode({GPU: 0, f"{GPU}.shared": 32}, labels=SLICED, capacity={GPU: 8, f"{GPU}.shared": 32}), ""),
        (OneNode({GPU: "1k"}, labels={f"{GPU}.replicas": "125"}), ""),
        (OneNode({GPU: 8}, capacity={GPU: 32}), f"8 of 32 {GPU}"),
        (
            OneNode({GPU: 8}, [validator(), operand(operands.DEVICE_PLUGIN, env=[("DEFAULT_CONFIG", "replicas-4")])]),
            f"8 of 32 {GPU}",
        ),
        (OneNode({SLICE: 56}, labels=MIXED), ""),
        (OneNode({GPU: 8}, labels=MIXED), f"0 of 56 {SLICE}"),
        (OneNode({GPU: 49}, labels=SINGLE), f"49 of 56 {GPU}"),
        (OneNode({GPU: 4, SLICE: 28}, labels={f"{SLICE}.count": "28", f"{GPU}.count": "8"}), ""),
        (OneNode({GPU: 8, SLICE: 7}, labels=SLICED | {f"{SLICE}.count": "7", f"{SLICE}.replicas": "2"}), "7 of 14"),
        (OneNode({GPU: 8, SLICE: 2}, labels=SLICED | {f"{SLICE}.count": "2"}), "4 of 8 GPUs"),
    ],
)
def test_the_counts_that_a_node_should_offer(cluster, missing):
    found = cluster.site()
    assert found.evidence.startswith(f"Node n1 offers {missing}") if missing else found is None
    assert cluster.doctor() == (["gpus_not_allocatable"] if missing else [])


@pytest.mark.parametrize(
    ("before", "after", "excluded", "returns"),
    [
        (OneNode({SLICE: 56}), OneNode({GPU: 8, SLICE: 0}), 0, False),
        (OneNode({SLICE: 56}, labels=MIXED), OneNode({GPU: 8}, labels={f"{GPU}.replicas": "1"}), 0, False),
        (OneNode({GPU: 56}, labels=SINGLE), OneNode({GPU: 8}), 0, False),
        (OneNode({GPU: 32}), OneNode({GPU: 8}), 0, False),
        (OneNode({GPU: 32}, labels=SLICED), OneNode({GPU: 8}), 0, False),
        (OneNode({GPU: 32}, labels=SLICED), OneNode({GPU: 16}, labels={f"{GPU}.replicas": "2"}), 0, True),
        (OneNode({GPU: 32}, labels=SLICED), OneNode({GPU: 8}, labels={f"{GPU}.replicas": "2"}), 0, False),
        (OneNode({SLICE: 56}, labels={LAYOUT: "a"}), OneNode({GPU: 8}, labels={LAYOUT: "all-disabled"}), 0, True),
        (OneNode({GPU: 32}), OneNode({GPU: 28}), 1, True),
        (OneNode({GPU: 32}), OneNode({GPU: 24}), 1, False),
        (OneNode({GPU: 4, SLICE: 28}), OneNode({GPU: 4, SLICE: 21}), 1, True),
    ],
)
def test_a_node_returns_with_what_it_served_unless_its_settings_changed(before, after, excluded, returns):
    assert (after.judge(before.noted(), host(excluded=excluded)).what == "") == returns


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 8), st.integers(1, 9), st.integers(0, 8), st.booleans(), st.booleans())
def test_a_node_returns_only_with_all_its_gpus(count, replicas, lost, labelled, earlier_release):
    labels, seen = {f"{GPU}.replicas": str(replicas)} if labelled else {}, host(count)
    operation = OneNode({GPU: count * replicas}, labels=labels).noted(seen)
    if earlier_release:
        operation = replace(OPERATION, served_gpus=count * replicas, rebooted=True)
    after = OneNode({GPU: max(count - lost, 0) * replicas}, labels=labels)
    assert (after.judge(operation, seen).what == "") == (lost == 0)


def test_an_earlier_release_s_operation_waits_for_the_validator_too():
    operation = replace(OPERATION, served_gpus=8, rebooted=True)
    assert OneNode({GPU: 8}, cuda_fails()).judge(operation).code == "validator_stuck"


def partitioned():
    return OneNode({SLICE: 56}, [validator(), operand(operands.MIG_MANAGER)], {LAYOUT: "old", STATE: "success"})


def set_state(cluster, state):
    cluster.patch("", {"metadata": {"labels": {STATE: state}}})


def test_the_mig_manager_s_verdict_from_before_the_reboot_does_not_count():
    cluster = partitioned()
    operation = cluster.noted()
    service.before_reboot(cluster, cluster.node, operation)
    assert "state is unset" in cluster.judge(operation).what
    assert (cluster.doctor(), cluster.site()) == ([], None)  # The reboot may yet be called off.
    set_state(cluster, "failed")
    assert ("state is failed" in cluster.judge(operation).what, cluster.doctor()) == (True, ["gpus_not_allocatable"])
    set_state(cluster, "success")
    assert cluster.judge(operation).what == ""


def test_a_label_that_no_mig_manager_would_set_again_stays():
    cluster = OneNode({SLICE: 56}, labels={LAYOUT: "old", STATE: "success"})
    service.before_reboot(cluster, cluster.node, OPERATION)
    assert cluster.node.labels[STATE] == "success"


def test_a_verdict_on_the_old_mig_layout_is_not_taken_for_the_new():
    cluster = partitioned()
    operation = cluster.noted(mig_config="new")
    set_state(cluster, "pending")
    assert (bool(cluster.judge(operation).what), cluster.node.labels[LAYOUT]) == (True, "old")
    set_state(cluster, "success")
    assert (bool(cluster.judge(operation).what), cluster.node.labels) == (True, {LAYOUT: "new"})
    assert OneNode({GPU: 8}, cluster.pods, {LAYOUT: "new", STATE: "success"}).judge(operation).what == ""


@pytest.mark.parametrize(
    ("labels", "pods", "code"),
    [
        ({f"{DEPLOY}operator-validator": "false"}, [], "node_not_validated"),
        (
            {f"{DEPLOY}device-plugin": "false"},
            [validator(crashing("plugin-validation", BOOT + 900, 5))],
            "node_not_validated",
        ),
    ],
)
def test_gpus_that_no_device_plugin_is_to_offer_are_not_awaited(labels, pods, code):
    cluster = OneNode({}, pods, labels)
    found, awaited = (
        readiness.await_gpus(cluster, {"a": host()}, "ns", timeout=900)["a"],
        cluster.judge(cluster.noted()),
    )
    assert (found.code, found.fatal, cluster.doctor(), awaited.what, awaited.unchecked) == (
        code,
        False,
        [code],
        "",
        found,
    )


def test_the_validator_counts_without_a_device_plugin_too():
    assert OneNode({}, cuda_fails(), {f"{DEPLOY}device-plugin": "false"}).site().code == "validator_stuck"
