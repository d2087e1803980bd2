"""What health says of services, given what systemd says of them. The doctor scenario asks the real one."""

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import systemd
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.outcome import Outcome
from ansible_collections.baremetal.gpu.plugins.module_utils.health import service_checks
from ansible_collections.baremetal.gpu.plugins.module_utils.toolkit import refresh
from builders import observation

NEVER_STARTED = {
    "LoadState": "loaded",
    "ActiveState": "inactive",
    "SubState": "dead",
    "Job": "",
    "ConditionResult": "no",
    "ConditionTimestampMonotonic": "0",
    "ExecMainStartTimestampMonotonic": "0",
}
STARTED = {"ConditionResult": "yes", "ConditionTimestampMonotonic": "5", "ExecMainStartTimestampMonotonic": "5"}
LOOPING = STARTED | {"ActiveState": "activating", "SubState": "auto-restart"}


@pytest.mark.parametrize(
    ("state", "has_joined", "is_reported"),
    [
        pytest.param({}, True, True, id="dropped at boot"),
        pytest.param({}, False, False, id="just installed"),
        pytest.param(LOOPING, True, True, id="crashing"),
        pytest.param(LOOPING, False, False, id="waiting for kubeadm"),
        pytest.param(STARTED, False, True, id="stopped"),
        pytest.param({"Job": "81"}, True, False, id="still to start"),
        pytest.param({"LoadState": "masked"}, True, False, id="masked"),
        pytest.param({"ConditionTimestampMonotonic": "5"}, True, False, id="left out by its condition"),
        pytest.param(STARTED | {"ActiveState": "active", "SubState": "running"}, True, False, id="under another name"),
    ],
)
def test_an_enabled_kubelet_without_a_process(monkeypatch, tmp_path, state, has_joined, is_reported):
    monkeypatch.setattr(service_checks.systemd, "starts_at_boot", lambda _unit: True)
    monkeypatch.setattr(service_checks.systemd, "show", lambda *_args: NEVER_STARTED | state)
    monkeypatch.setattr(service_checks.systemd, "log", lambda _unit: ["no config"])
    monkeypatch.setattr(service_checks, "KUBELET_PODS", tmp_path if has_joined else tmp_path / "absent")
    found = service_checks.findings(observation(), [])
    assert [(each.code, each.fatal) for each in found] == [("service_not_running", False)] * is_reported


MISMATCH = "Failed to initialize NVML: Driver/library version mismatch"
NO_DRIVER = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver"
NO_SPEC = "failed to generate CDI spec: failed to initialize NVML: Driver Not Loaded"
DASH = "/bin/sh: 1: /usr/sbin/nvidia-smi: not found"
BASH = "/bin/sh: line 1: /usr/lib/wsl/lib/nvidia-smi: No such file or directory"


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ([MISMATCH, "NVML library version: 580.159", DASH], MISMATCH),
        ([NO_DRIVER, "", NO_DRIVER, "", BASH], NO_DRIVER),
        ([DASH, "GPU 0: Tesla T4", NO_SPEC], NO_SPEC),
        ([DASH], DASH),
    ],
)
def test_a_failed_cdi_refresh_is_reported_with_its_cause(monkeypatch, log, cause):
    monkeypatch.setattr(systemd, "restart", lambda *_args: False)
    monkeypatch.setattr(systemd, "log", lambda _unit: log)
    outcome = Outcome()
    refresh.service().start(outcome, apply=True)
    assert [(each.code, cause in each.evidence) for each in outcome.findings] == [("service_failed", True)]
