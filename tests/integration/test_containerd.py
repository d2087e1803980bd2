"""containerd_runtime against a running daemon."""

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


def test_registry_passwords_stay_out_of_output_and_logs(new_host, controller):
    host = new_host(nouveau=False)
    host.sh(
        "cat >>/etc/containerd/config.toml <<E\n"
        '[plugins."io.containerd.grpc.v1.cri".registry.configs."r.example.com".auth]\n  password = "s3cret-word"\nE'
    )
    run = controller(host).playbook("site.yml", "--diff", "-vv")
    assert (run.status, "s3cret-word" in run.output, host.log_count("s3cret-word")) == (0, False, 0)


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
