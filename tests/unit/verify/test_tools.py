"""Starting the tools: which engine they get, and how they are stopped."""

import getpass
from pathlib import Path

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import commands
from ansible_collections.baremetal.gpu.plugins.module_utils.verify import dcgm, nccl, tools
from dcgm_reports import version_4
from proc_tree import ProcTree

POD = "/kubepods.slice/kubepods-pod0a1b2c3d_0000_0000_0000_000000000000.slice"


class Host(ProcTree):
    def install(self, name, script):
        self.write(f"bin/{name}", f'#!/bin/sh\necho "$*" >> {self.root}/calls\n{script}\n')
        (self.root / "bin" / name).chmod(0o755)

    def install_dcgmi(self, before=""):
        self.install("dcgmi", f"{before}\n[ $1 != diag ] || touch stats.json\necho '{version_4(software=['Pass'])}'")

    @property
    def calls(self):
        return (self.root / "calls").read_text().splitlines() if (self.root / "calls").exists() else []


@pytest.fixture
def host(tmp_path, monkeypatch):
    found = Host(tmp_path)
    # Never this machine's own tools.
    monkeypatch.setattr(
        commands, "which", lambda name: str(path) if (path := tmp_path / "bin" / name).exists() else None
    )
    monkeypatch.setattr(nccl, "FOLDERS", str(tmp_path))
    monkeypatch.setattr(dcgm, "PROC", str(found.proc))
    monkeypatch.setattr(dcgm, "SCRATCH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return found


def run_dcgm():
    (result,) = tools.run(["dcgm"], "quick", 1)
    return result.status, [each.code for each in result.findings]


def test_a_tool_that_is_absent_or_has_nothing_to_test_has_no_result(host):
    assert tools.run(tools.NAMES, "quick", 8) == []
    host.install("all_reduce_perf", "exit 2")
    assert tools.run(tools.NAMES, "quick", 1) == []
    assert [each.status for each in tools.run(tools.NAMES, "standard", 8)] == ["unverified"]
    assert host.calls == ["-b 64M -e 8G -f 2 -g 8 -c 1"]


def test_with_no_engine_dcgmi_brings_its_own_and_leaves_no_files(host):
    host.install_dcgmi()
    host.start("/usr/bin/python3", holds=["/dev/nvidiactl"])
    assert run_dcgm() == ("passed", [])
    ((words, scratch),) = (each.rsplit(" ", 1) for each in host.calls)
    assert (words, Path(scratch).exists()) == ("diag --run 1 --json --statspath", False)
    assert list(host.root.rglob("stats.json")) == []


@pytest.mark.parametrize(
    ("arguments", "address"),
    [
        (["-n", "--service-account", getpass.getuser()], "127.0.0.1:5555"),
        (["-b", "ALL", "--port=6000", "--service-account", "no-such-user"], "127.0.0.1:6000"),
        (["-d", "/run/dcgm.sock"], "unix:///run/dcgm.sock"),
        (["-d", "-n"], "unix:///tmp/nv-hostengine"),
    ],
)
def test_the_hosts_engine_is_used_where_it_listens(host, arguments, address):
    host.install_dcgmi()
    host.start("/usr/bin/nv-hostengine", *arguments)
    host.start("/usr/bin/dcgm-exporter", "-r", "localhost:5555")
    host.start("/usr/bin/dcgm-exporter", environ=["DCGM_REMOTE_HOSTENGINE_INFO=localhost:5555"])
    assert run_dcgm() == ("passed", [])
    assert [each.split()[:3] for each in host.calls] == [[each, "--host", address] for each in ("discovery", "diag")]


def test_an_engine_that_does_not_answer_gets_no_second_beside_it(host):
    host.install_dcgmi("exit 235")
    host.start("/usr/bin/nv-hostengine")
    assert (run_dcgm(), len(host.calls)) == (("unverified", ["dcgm_engine_conflict"]), 1)


@pytest.mark.parametrize("with_own", [False, True])
@pytest.mark.parametrize("program", ["dcgm-exporter", "nv-hostengine", "agent"])
def test_nothing_starts_beside_an_engine_of_others(host, program, with_own):
    host.install_dcgmi()
    pid = host.start(f"/usr/bin/{program}", cgroup=POD, holds=["/dev/nvidiactl"])
    host.write(f"proc/{pid}/maps", "7f00-7f01 r-xp 0 08:01 9 /usr/lib/libdcgm.so.4.6.0\n" * (program == "agent"))
    if with_own:
        host.start("/usr/bin/nv-hostengine")
    assert (run_dcgm(), host.calls) == (("unverified", ["dcgm_engine_conflict"]), [])


def test_at_its_deadline_dcgmi_gets_the_time_to_abort_the_diagnostic(host, monkeypatch):
    monkeypatch.setitem(dcgm.RUNS, "quick", ("1", 1))
    host.install_dcgmi(f"trap 'trap \"\" TERM; sleep 0.3; touch {host.root}/aborted; exit 203' TERM; sleep 60 & wait")
    (result,) = tools.run(["dcgm"], "quick", 1)
    assert (result.status, "does not finish" in result.findings[0].evidence) == ("unverified", True)
    assert (host.root / "aborted").exists()
