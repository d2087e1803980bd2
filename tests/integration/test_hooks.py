"""A hook that cannot run never costs a node its service."""

import pytest

OWN_PLAY = "- {hosts: all, become: true, gather_facts: false, roles: [baremetal.gpu.gpu_maintenance]}\n"


def test_a_hook_that_cannot_be_loaded_stops_the_run_before_it_asks_for_anything(new_host, controller, tmp_path):
    host, hook = new_host(with_containerd=False), tmp_path / "check.yml"
    hook.write_text("- debug: {}\n- comand: reboot\n")
    (tmp_path / "own.yml").write_text(OWN_PLAY)
    ansible, boot = controller(host, gpu_maintenance_check_tasks=str(hook)), host.boot_id()
    for playbook in ("reboot.yml", "rollout.yml", str(tmp_path / "own.yml")):
        run = ansible.playbook(playbook)
        assert (run.status, "check.yml, line 2" in " ".join(run.output.split())) == (2, True), run
    assert (host.boot_id(), host.succeeds("test -e /var/lib/baremetal-gpu/record.json")) == (boot, False)


@pytest.mark.slow
def test_a_hook_whose_include_is_missing_has_failed(new_host, controller, tmp_path):
    host, hook = new_host(with_containerd=False), tmp_path / "notice.yml"
    hook.write_text('- include_tasks: "{{ gpu_maintenance_event.mode }}.yml"\n')
    boot = host.boot_id()
    run = controller(host).playbook("reboot.yml", gpu_maintenance_notice_tasks=str(hook))
    assert ("hook_failed" in run.codes, host.boot_id()) == (True, boot), run
