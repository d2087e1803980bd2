"""Finding this host's Slurm, and what is asked of it."""

from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.commands import Result
from ansible_collections.baremetal.gpu.plugins.module_utils.slurm import client, install, programs
from ansible_collections.baremetal.gpu.plugins.module_utils.slurm import node as slurm
from builders import observation
from proc_tree import ProcTree

OURS = {**install.PROGRAMS, "HealthCheckInterval": "300 sec", "ResumeTimeout": "1800 sec"}


@pytest.mark.parametrize(
    ("arguments", "config"),
    [
        (["-D"], "/cm/slurm.conf"),
        (["-f", "/a.conf"], "/a.conf"),
        (["-Df/a.conf"], "/a.conf"),
        (["-f", "/a.conf", "--conf-server=head"], "/run/slurm/conf/slurm.conf"),
    ],
)
def test_the_commands_and_their_configuration_are_the_running_slurmds(tmp_path, arguments, config):
    tree = ProcTree(tmp_path)
    tree.start("/home/ana/sbin/slurmd", uid=1000)
    tree.start("/home/ana/sbin/other", name="slurmd")
    tree.start("/pod/sbin/slurmd", cgroup=f"/kubepods/pod{'a' * 32}/1")
    tree.start("/cm/slurm/24.11/sbin/slurmd-wlm", *arguments, name="slurmd", environ=["SLURM_CONF=/cm/slurm.conf"])
    found = client.environment(client.slurmd(str(tree.proc)))
    assert (found["PATH"].partition(":")[0], found["SLURM_CONF"]) == ("/cm/slurm/24.11/bin", config)


@pytest.mark.parametrize(
    ("host_name", "known", "name"),
    [
        ("gpu01.example.com", {"gpu01": "short", "gpu01.example.com": "full"}, "short"),
        ("gpu01.ib", {"gpu01.ib": "full"}, "full"),
        ("gpu01", {"gpu01.example.com": "from-dns"}, "from-dns"),
        ("gpu01", {"localhost": "alone"}, "alone"),
        ("gpu01.example.com", {}, "gpu01"),
    ],
)
def test_the_node_is_looked_for_under_each_name_that_slurmd_tries(monkeypatch, host_name, known, name):
    monkeypatch.setattr(
        slurm, "socket", SimpleNamespace(gethostname=lambda: host_name, getfqdn=lambda: "gpu01.example.com")
    )
    monkeypatch.setattr(client, "slurmd", lambda: None)
    monkeypatch.setattr(client, "run", lambda *argv: Result(0, known.get(argv[-1], ""), ""))
    assert slurm.name_of() == name


def test_each_job_goes_by_the_id_that_signals_it_alone():
    node = slurm.parse("n", "   State=MIXED", "7/7 ana today\n36_3/36 bo today\n93+1/94 cy N/A\n")
    assert (list(node.jobs), node.jobs["94"]) == (["7", "36_3", "94"], "Slurm job 93+1 of cy (since N/A)")


def test_the_health_check_asks_for_no_job_list(monkeypatch):
    asked = []
    monkeypatch.setenv("SLURMD_NODENAME", "n")
    monkeypatch.setattr(client, "run", lambda *argv: asked.append(argv[0]) or Result(0, "   State=IDLE", ""))
    monkeypatch.setattr(programs.observation, "observe", observation)
    monkeypatch.setattr(programs.Request, "from_options", lambda _options: programs.Request())
    monkeypatch.setattr(programs, "assess", lambda *_: SimpleNamespace(findings=[]))
    monkeypatch.setattr(programs.records, "Record", lambda: SimpleNamespace(get=lambda *_: None))
    programs.check_health({})
    assert asked == ["scontrol"]


@pytest.mark.parametrize(
    ("program", "codes"),
    [
        (OURS["RebootProgram"], ["slurm_reboots_from_controller"]),
        ("(null)", ["slurm_reboots_from_controller"]),
        ("/site/reboot-over-ssh", []),
    ],
)
def test_a_reboot_from_the_controller_is_warned_of(program, codes):
    settings = OURS | {"RebootProgram": program, "SlurmctldParameters": "enable_configless,reboot_from_controller"}
    assert [each.code for each in install.advice(settings)] == codes
