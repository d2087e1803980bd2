"""DCGM on one host, from its installation to its removal."""

from lab.controller import Controller
from lab.shell import wait_for

NAME = "datacenter-gpu-manager-4"
CALLS = "Invoked with"


def test_dcgm_is_installed_on_request_runs_on_one_engine_and_is_removed(lab):
    host = lab.add_host("dcgm", "h100", nouveau=False)
    ansible = Controller(lab, [host], {"nvidia_driver_version": "570"})
    assert (ansible.playbook("site.yml").status, host.packages(NAME)) == (0, {})
    before = host.packages("")

    def install(*arguments):
        return ansible.playbook("site.yml", "--tags=gpu_verify", *arguments, gpu_verify_install_dcgm=True)

    def diagnose():
        result = ansible.module(host, "gpu_verify", "--become", level="quick", tools=["dcgm"])
        codes = {each["code"] for each in result["findings"] if each["code"].startswith(("dcgm", "tool"))}
        return result["status"] == "failed", [each["status"] for each in result["tools"]], codes

    untouched = host.snapshot()
    assert ("lshw" in install("--check", "--diff").output, host.snapshot()) == (True, untouched)
    assert install().status == 0
    ours = dict.fromkeys((f"{NAME}-core", f"{NAME}-cuda12"), "1:4.6.0-1")
    assert host.packages("") == {**before, **ours, "lshw": "02.19-2"}
    assert ours.keys() <= set(host.sh("apt-mark showhold").split())
    calls = host.log_count(CALLS)
    assert (install().changes, host.log_count(CALLS) - calls) == (0, 1)

    assert diagnose() == (False, ["passed"], set())
    host.sh("systemctl daemon-reload && systemctl enable --now nvidia-dcgm")
    wait_for("DCGM's engine", lambda: host.succeeds("dcgmi discovery --list"))
    host.set_faults(dcgm_sram_threshold="0000:ca:00.0")
    assert diagnose() == (True, ["failed"], {"dcgm_failed"})
    assert host.sh("cat /run/lab/dcgm-engines").split() == ["embedded", "service"]
    assert host.sh("find /root /tmp /var/tmp -name 'stats_*'").split() == []

    # A staged driver of the next CUDA major gets its tests, once no job would suffer.
    assert ansible.module(host, "nvidia_driver", "--become", version="580", **lab.driver_options())["staged"]
    host.start_job()
    assert ("change_deferred" in install().codes, host.packages(NAME)) == (True, ours)
    host.stop_job()
    assert (install().status, host.packages(NAME)) == (0, ours | {f"{NAME}-cuda13": "1:4.6.0-1"})

    assert ansible.playbook("uninstall.yml").status == 0
    assert (host.packages(f"{NAME}|lshw|nvidia"), host.succeeds("dcgmi discovery --list")) == ({}, False)
    assert host.sh("find /etc -name '*dcgm*'; grep -lx nv-hostengine /proc/[0-9]*/comm || true").split() == []
