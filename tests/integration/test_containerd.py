"""containerd_runtime against a running daemon."""

import containerd_cases
import pytest
from lab import containerd
from lab.engine import docker

CONFIGURATION = "cd /etc/containerd; find . -name '*.toml' | sort | xargs tail -v -n +1"


def test_a_change_killed_after_landing_is_still_undone_to_the_files_that_worked(new_host, controller):
    host = new_host()
    before, unit = host.sh(CONFIGURATION), "/etc/systemd/system/containerd.service.d/trap.conf"
    refuse = "! grep -r --include=*.toml nvidia /etc/containerd"
    host.write({unit: f"[Service]\nExecStartPre=/bin/sh -c 'pkill -KILL python3; {refuse}'\n"})
    host.sh("systemctl daemon-reload")
    assert controller(host).module(host, "containerd_runtime")["failed"]
    assert host.sh(CONFIGURATION) != before
    host.sh(f"sed -i 's/pkill -KILL python3;//' {unit}; systemctl daemon-reload")
    result = controller(host).module(host, "containerd_runtime")
    assert (result["findings"][0]["code"], host.sh(CONFIGURATION)) == ("containerd_restart_failed", before)
    assert host.succeeds("ctr plugins ls | grep 'cri .* ok'")


def test_runtimes_of_other_tools_are_not_edited(new_host, controller):
    host = new_host()
    host.write({"/usr/local/bin/kubelet": "#!/bin/sh\nsleep inf\n"})
    host.sh("echo '# base_runtime_spec = /etc/containerd/cri-base.json' >>/etc/containerd/config.toml")
    before = host.sh(CONFIGURATION)
    advice = {
        "/run/containerd/containerd.sock": "containerd_additional_runtimes",
        "/run/k3s/containerd/containerd.sock": "finds the nvidia runtime by itself",
        "/run/k0s/containerd.sock": "/etc/k0s/containerd.d/",
        "/var/run/crio/crio.sock": "crio.runtime.runtimes.nvidia",
        "/run/other/containerd.sock": "nvidia_containerd_executable",
    }
    for socket, words in advice.items():
        host.sh(
            f"systemd-run --unit=agent --collect /usr/local/bin/kubelet --container-runtime-endpoint=unix://{socket}"
        )
        (found,) = controller(host).module(host, "containerd_runtime")["findings"]
        host.sh("systemctl stop agent")
        assert (found["code"], words in found["remedy"]) == ("runtime_managed_elsewhere", True)
    assert host.sh(CONFIGURATION) == before


def test_a_daemon_that_comes_back_without_the_handler_is_not_a_success(new_host, controller):
    host = new_host()
    host.sh("cp /etc/containerd/config.toml /etc/other.toml")
    unit = "[Service]\nExecStart=\nExecStart=/usr/bin/containerd --config /etc/other.toml\n"
    host.write({"/etc/systemd/system/containerd.service.d/other.conf": unit})
    host.sh("systemctl daemon-reload; systemctl restart containerd")
    before = host.sh(CONFIGURATION)
    result = controller(host).module(host, "containerd_runtime", config="/etc/containerd/config.toml")
    assert result["findings"][0]["code"] == "containerd_restart_failed"
    assert host.sh(CONFIGURATION) == before
    assert controller(host).module(host, "containerd_runtime")["restarted"], "by default the service's own file is used"


def test_files_written_without_a_restart_get_one_later_and_only_once(new_host, controller):
    host = new_host()
    ansible = controller(host)
    results = [ansible.module(host, "containerd_runtime", restart=restart) for restart in (False, True, True)]
    assert [(each["changed"], each["restarted"]) for each in results] == [(True, False), (True, True), (False, False)]


def test_no_restart_where_it_would_kill_containers(new_host, controller):
    host = new_host()
    host.write({"/etc/systemd/system/containerd.service.d/kill.conf": "[Service]\nKillMode=control-group\n"})
    host.sh("systemctl daemon-reload; cp /usr/bin/sleep /tmp/containerd-shim; systemd-run /tmp/containerd-shim 999")
    before = host.snapshot()
    result = controller(host).module(host, "containerd_runtime")
    assert (result["changed"], result["findings"][0]["code"]) == (False, "change_deferred")
    assert host.snapshot() == before


def test_a_restart_waits_for_a_gpu_job_and_there_is_a_way_on(new_host, controller):
    host = new_host(nouveau=False)
    ansible, pid = controller(host), "systemctl show --value --property=MainPID containerd"
    assert ansible.playbook("site.yml").status == 0
    job, daemon = host.start_job(), host.sh(pid)
    host.sh("""sed -i '/runtimes.runc]/a pod_annotations = ["rdma/*"]' /etc/containerd/config.toml""")
    run = ansible.playbook("site.yml")
    assert (run.status, run.codes, f"pid {job}" in run.output, host.sh(pid)) == (0, {"change_deferred"}, True, daemon)
    run = ansible.playbook("site.yml", gpu_maintenance_excused=["train"])
    assert (run.status, run.codes, host.sh(pid) != daemon) == (0, set(), True)
    assert host.sh("containerd config dump | grep -c rdma/").strip() == "2"
    assert not ansible.module(host, "containerd_runtime")["changed"]


def test_a_cause_that_only_the_daemon_knows_is_quoted_without_a_restart(new_host, controller):
    host = new_host()
    table = '[plugins."io.containerd.grpc.v1.cri"]'
    address = 'disable_tcp_service = true\nenable_tls_streaming = true\nx509_key_pair_streaming.tls_key_file = "/k"'
    host.write({"/etc/containerd/config.toml": f"version = 2\n{table}\n{address}\n"})
    host.sh("touch /etc/containerd/config.toml; sleep 0.1; systemctl restart containerd")
    result = controller(host).module(host, "containerd_runtime", restart=False)
    assert (result["failed"], result["findings"][0]["code"], "X509" in result["msg"]) == (True, "cri_unavailable", True)


@pytest.mark.slow
@pytest.mark.parametrize("name", containerd.release_names())
def test_real_daemons_load_cri_as_the_cases_say(new_host, name):
    host = new_host()
    docker("cp", containerd.executable(name), f"{host.container}:/usr/local/bin/tried")
    cases = containerd_cases.for_release(host.sh("systemctl stop containerd; tried --version").split()[2].lstrip("v"))
    failed = {}
    for label, case in cases.items():
        host.write({"/root/case.toml": case.text})
        log = host.sh(
            "rm -rf /var/lib/containerd/tried; : >/root/log; "
            "tried --root /var/lib/containerd/tried --config /root/case.toml 2>/root/log & "
            "timeout 60 sh -c 'until grep -q successfully.booted /root/log; do sleep 0.1; done'; "
            "kill -KILL $!; wait; cat /root/log"
        )
        failed[label] = any("failed to load plugin" in line and ".cri" in line for line in log.splitlines())
    assert failed == {label: bool(case.named) for label, case in cases.items()}


def test_registry_passwords_stay_out_of_output_and_logs(new_host, controller):
    host = new_host(nouveau=False)
    host.sh(
        "cat >>/etc/containerd/config.toml <<E\n"
        '[plugins."io.containerd.grpc.v1.cri".registry.configs."r.example.com".auth]\n  password = "s3cret-word"\nE'
    )
    run = controller(host).playbook("site.yml", "--diff", "-vv")
    assert (run.status, "s3cret-word" in run.output, host.log_count("s3cret-word")) == (0, False, 0)


@pytest.mark.slow
def test_the_cdi_spec_suits_an_old_containerd_and_runtime_settings_go_by_key(new_host, controller):
    host = new_host(nouveau=False, with_containerd=False)
    host.write({"/usr/bin/containerd": "#!/bin/sh\necho containerd github.com/containerd/containerd v1.7.12\n"})
    ansible = controller(host, nvidia_containerd_enabled=False, nvidia_driver_version=580)
    for settings in ({"nvidia-container-runtime.log-level": "debug"}, {}):
        assert (
            ansible.playbook(
                "site.yml", nvidia_toolkit_settings=settings, nvidia_toolkit_trust_visible_devices=bool(settings)
            ).status
            == 0
        )
    assert host.succeeds("grep 'cdiVersion: 0.5.0' /run/cdi/nvidia.yaml")
    assert host.succeeds(
        "cd /etc/nvidia-container-runtime; grep debug config.toml; grep 'unprivileged = false' config.toml"
    )
    assert ansible.playbook("site.yml", nvidia_toolkit_settings={"no-such-key": 1}).codes == {"invalid_setting"}


def test_the_daemon_confirms_every_setting_that_is_copied(new_host, controller):
    host = new_host()
    runc = (
        f'{containerd_cases.RUNC}base_runtime_spec = "/etc/containerd/limits.json"\npod_annotations = ["a/*"]\n'
        'container_annotations = ["b/*"]\nprivileged_without_host_devices = true\nsnapshotter = "native"\n'
        f'{containerd_cases.ALL_DEVICES}cni_conf_dir = "/etc/cni/net.d"\ncni_max_conf_num = 2\n'
        'runtime_path = "/usr/bin/containerd-shim-runc-v2"\noptions = {systemdCgroup = true, IoUid = 5}\n'
    )
    host.write({"/etc/containerd/config.toml": containerd_cases.config(runc, 2), "/etc/containerd/limits.json": "{}"})
    results = [controller(host).module(host, "containerd_runtime", set_as_default=True) for _run in range(2)]
    assert [each.get("restarted", each.get("msg")) for each in results] == [True, False]
    assert host.sh("containerd config dump | grep -c limits.json").strip() == "2"
