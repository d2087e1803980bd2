"""One host that becomes a node of each Kubernetes distribution in turn. They are stand-ins, over real containerd."""

import pytest
import yaml
from lab import distributions
from lab.controller import Controller
from lab.guest.distributions.common import CRI

RKE2_TEMPLATE = "/data/rke2/agent/etc/containerd/config.toml.tmpl"
PLACES = "/etc/k0s/containerd.d /etc/crio /etc/rancher /var/snap/microk8s/8511/args/containerd-template.toml"
FILES = f"find {PLACES} -type f 2>/dev/null | sort | xargs -r md5sum"
TOOLKIT = "/usr/bin/nvidia-container-runtime"


@pytest.fixture(scope="module")
def ansible(lab):
    host = lab.add_host("node", "t4", nouveau=False)
    distributions.as_kubespray_leaves_it(host)
    return Controller(lab, [host], {"nvidia_driver_version": "580"})


@pytest.fixture
def host(ansible):
    return ansible.hosts[0]


@pytest.fixture
def become(host):
    """Start a stand-in as if the toolkit had come after it."""
    names = []

    def install(name):
        names.append(name)
        host.sh(f"mv {TOOLKIT} {TOOLKIT}.later")
        distributions.install(host, name)
        host.sh(f"mv {TOOLKIT}.later {TOOLKIT}")

    yield install
    host.succeeds("systemctl stop train")
    for name in names:
        host.succeeds(f"{distributions.ctr(name)} task delete --force older")
        distributions.remove(host, name)


def wire(ansible, name, *arguments, undo=False, **request):
    result = ansible.module(
        ansible.hosts[0], "container_runtimes", *arguments, request={"runtimes": [name], **request}, undo=undo
    )
    print(result)
    return result.get("changes"), {each["code"] for each in result["findings"]}


def health(ansible):
    found = ansible.module(ansible.hosts[0], "gpu_health_info")["findings"]
    return {each["code"] for each in found}


def test_kubespray_is_left_alone_and_told_what_lasts(host, ansible):
    before = host.sh("md5sum /etc/containerd/*")
    run = ansible.playbook("site.yml")
    assert (run.status, run.codes, host.sh("md5sum /etc/containerd/*")) == (0, {"runtime_managed_elsewhere"}, before)
    (found,) = ansible.module(host, "container_runtimes", request={"runtimes": ["kubespray"]})["findings"]
    inventory = yaml.safe_load(found["remedy"].partition("\n")[2])
    distributions.as_kubespray_leaves_it(host, **inventory)
    assert (wire(ansible, "kubespray"), health(ansible)) == (([], set()), set())


@pytest.mark.parametrize("name", ["rke2", "k0s", "microk8s"])
def test_the_handler_is_staged_under_a_job_then_made_under_a_container_and_undone(host, ansible, become, name):
    host.write({"/etc/rancher/rke2/config.yaml": "data-dir: /data/rke2\n"})
    become(name)
    ctr, before = distributions.ctr(name), host.sh(FILES)
    host.sh(f"{ctr} run --detach lab.invalid/pod:1 older sleep inf")
    older = host.sh(f"{ctr} task list")
    assert health(ansible) & {"runtime_handler_missing", "runtime_lacks_gpus"}
    host.start_job()
    assert ("change_staged" in wire(ansible, name)[1], host.sh(FILES)) == (True, before)
    host.stop_job()
    changes, codes = wire(ansible, name, set_as_default=True)
    assert (changes[1].lower(), codes - {"drop_in_blocks_upgrade"}) == (f"restart {name}", set())
    assert (wire(ansible, name), health(ansible) - {"nvidia_is_default_runtime"}) == (([], set()), set())
    assert wire(ansible, name, undo=True)[1] == set()
    assert (host.sh(FILES), host.sh(f"{ctr} task list")) == (before, older)


def test_rke2_is_not_restarted_where_that_would_not_help_or_would_stop_it(host, ansible, become):
    host.write({"/etc/rancher/rke2/config.yaml": "data-dir: /data/rke2\n"})
    become("rke2")
    agent = host.sh("systemctl show --property=MainPID rke2-agent")
    host.sh(f"cp {RKE2_TEMPLATE.removesuffix('.tmpl')} {RKE2_TEMPLATE}")
    assert wire(ansible, "rke2") == ([], {"runtime_lacks_gpus"})
    handler = f'[{CRI}.containerd.runtimes.nvidia]\nruntime_type = "io.containerd.runc.v2"\n'
    host.write({RKE2_TEMPLATE: f'{{{{ template "base" . }}}}\n{handler}'})
    assert wire(ansible, "rke2") == ([], {"runtime_config_invalid"})
    assert host.sh("systemctl show --property=MainPID rke2-agent") == agent
    assert not host.succeeds("systemctl restart rke2-agent"), "such a template does stop it"
    host.sh(f"rm {RKE2_TEMPLATE}; systemctl restart rke2-agent")
    host.write({"/etc/rancher/rke2/config.yaml.d/10-site.yaml": "default-runtime: nvidia\n"})
    assert wire(ansible, "rke2", undo=True) == (None, {"uninstall_refused"})
    host.sh("rm /etc/rancher/rke2/config.yaml.d/10-site.yaml")


def test_k0s_gets_its_old_files_back_when_another_drop_in_spoils_the_merge(host, ansible, become):
    become("k0s")
    host.write({"/etc/k0s/containerd.d/site.toml": "[unfinished\n"})
    before = host.sh(FILES)
    assert (wire(ansible, "k0s")[1] - {"drop_in_blocks_upgrade"}, host.sh(FILES)) == ({"runtime_change_failed"}, before)
    host.sh("rm /etc/k0s/containerd.d/site.toml")


def test_crio_is_reloaded_under_a_job_and_keeps_its_old_files_if_it_drops_the_handler(host, ansible, become):
    become("crio")
    before, daemon = host.sh(FILES), host.sh("systemctl show --property=MainPID crio")
    host.start_job()
    host.write({"/etc/crio/crio.conf.d/10-crio.conf.orig": "<<<<<<<\n"})
    assert wire(ansible, "crio") == ([], {"runtime_config_invalid"})
    host.write(
        {"/etc/crio/crio.conf.d/10-crio.conf.orig": "", "/etc/crio/crio.conf.d/zz": "[crio.runtime.runtimes.nvidia]"}
    )
    assert wire(ansible, "crio") == ([], {"runtime_change_failed"})
    host.sh("cd /etc/crio/crio.conf.d; rm zz *.orig")
    planned = wire(ansible, "crio", "--check")
    assert (host.sh(FILES), health(ansible)) == (before, {"runtime_lacks_gpus"})
    assert wire(ansible, "crio") == planned == (["write /etc/crio/crio.conf.d/99-nvidia.toml", "reload CRI-O"], set())
    assert (wire(ansible, "crio"), health(ansible)) == (([], set()), set())
    wire(ansible, "crio", undo=True)
    assert (host.sh(FILES), health(ansible)) == (before, {"runtime_lacks_gpus"})
    assert host.sh("systemctl show --property=MainPID crio") == daemon
