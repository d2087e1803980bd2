"""containerd_runtime against a running daemon."""

CONFIGURATION = "cd /etc/containerd; find . -name '*.toml' | sort | xargs tail -v -n +1"
# Passes `config dump`, but starts only with the files that the host had.
PICKY_DAEMON = "[Service]\nExecStartPre=/bin/sh -c '! grep -r --include=*.toml nvidia /etc/containerd'\n"


def test_the_old_files_and_the_daemon_come_back_if_the_restart_fails(new_host, controller):
    host = new_host()
    host.write({"/etc/systemd/system/containerd.service.d/picky.conf": PICKY_DAEMON})
    host.sh("systemctl daemon-reload")
    before = host.sh(CONFIGURATION)
    result = controller(host).module(host, "containerd_runtime")
    assert result["findings"][0]["code"] == "containerd_restart_failed"
    assert "containerd runs again" in result["msg"]
    assert host.sh(CONFIGURATION) == before
    assert host.succeeds("ctr plugins ls | grep 'cri .* ok'")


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
