"""A real Slurm controller in the lab, and real slurmds on its hosts."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .engine import docker
from .host import Host
from .lab import Lab
from .shell import wait_for

CONFIG = "/etc/slurm/slurm.conf"
SETTINGS = {
    "ClusterName": "lab",
    "SlurmUser": "slurm",
    "StateSaveLocation": "/var/lib/slurm/slurmctld",
    "SlurmdSpoolDir": "/var/lib/slurm/slurmd",
    "SlurmctldPidFile": "/run/slurmctld/slurmctld.pid",
    "SlurmctldLogFile": "/var/log/slurm/slurmctld.log",
    "SlurmdLogFile": "/var/log/slurm/slurmd.log",
    "ProctrackType": "proctrack/linuxproc",
    "TaskPlugin": "task/none",
    "MpiDefault": "none",
    "MailProg": "/usr/bin/true",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_CPU",
    "SlurmdParameters": "config_overrides",  # Room for several jobs, whatever the machine has.
    "SchedulerParameters": "sched_interval=1,bf_interval=1,batch_sched_delay=0",
    "SlurmdTimeout": 30,
    "MessageTimeout": 5,
    "KillWait": 2,
    "MinJobAge": 3600,  # There is no accounting to ask about a job that has ended.
}
# A container's uptime is the machine's, so only -b can tell slurmctld of a reboot.
SLURMD_OVERRIDE = """\
[Service]
ExecStart=
ExecStart=/bin/sh -c 'exec /usr/sbin/slurmd --systemd $$(test -e /run/lab/slurmd-started || echo -b)'
ExecStartPost=/usr/bin/touch /run/lab/slurmd-started
"""


class Slurm:
    def __init__(self, lab: Lab, hosts: Sequence[Host]) -> None:
        self.hosts = list(hosts)
        self.gres: dict[str, str] = {}
        """The Gres= of each host that has one, from the next `configure`."""
        self.controller = lab.add_host("slurm-controller", "none", with_containerd=False)
        self._write_config({})
        # Every host has the munge key that was made with the image.
        self.controller.sh("systemctl enable --now munge slurmctld")
        for host in self.hosts:
            host.write({"/etc/systemd/system/slurmd.service.d/lab.conf": SLURMD_OVERRIDE})
            host.sh("systemctl enable --now munge slurmd")
        self._wait_for_nodes()

    def configure(self, **settings: str | int) -> None:
        """Put exactly these settings on top of the lab's own. Jobs and drains outlast it."""
        self._write_config(settings)
        self.controller.sh("systemctl reset-failed slurmctld; systemctl restart slurmctld")
        for host in self.hosts:
            host.sh("systemctl reset-failed slurmd; systemctl restart slurmd")
        self._wait_for_nodes()

    def scontrol(self, *words: str) -> str:
        return self._run("scontrol", *words)

    def node(self, host: Host) -> tuple[str, str]:
        """Return the state, such as IDLE+DRAIN, and the reason without its author and time."""
        shown = self.scontrol("show", "node", node_name(host))
        (state,) = re.findall(r"^ +State=(\S+)", shown, re.MULTILINE)
        reason = re.search(r"^ +Reason=(.*?)(?: \[\S+@[\dT:-]+\])?$", shown, re.MULTILINE)
        return state, reason[1] if reason else ""

    def submit(self, host: Host, script: str, *more: str) -> int:
        """Start a one-CPU batch job on the host, and return its id once it runs."""
        options = (f"--nodelist={node_name(host)}", "--chdir=/", "--output=/var/log/slurm/job-%j.out", "--no-requeue")
        job = int(self._run("sbatch", "--parsable", *options, *more, f"--wrap={script}"))
        # slurmctld calls a job RUNNING before the node has heard of it.
        wait_for(f"job {job} to run", lambda: host.succeeds(f"test -e /var/log/slurm/job-{job}.out"))
        return job

    def _run(self, *argv: str) -> str:
        return docker("exec", self.controller.container, *argv)

    def _write_config(self, settings: dict[str, str | int]) -> None:
        controller = {"SlurmctldHost": f"{self.controller.name}({self.controller.address})"}
        lines = [f"{name}={value}" for name, value in {**controller, **SETTINGS, **settings}.items()]
        for host in self.hosts:
            gres = f" Gres={self.gres[host.name]}" if host.name in self.gres else ""
            lines.append(f"NodeName={node_name(host)} NodeHostname={host.name} NodeAddr={host.address} CPUs=4{gres}")
        lines.append("PartitionName=gpu Nodes=ALL Default=YES")
        for host in (self.controller, *self.hosts):
            host.write({CONFIG: "\n".join(lines) + "\n", "/etc/slurm/cgroup.conf": "CgroupPlugin=disabled\n"})

    def _wait_for_nodes(self) -> None:
        wait_for("Slurm's nodes to register", lambda: "SlurmdStartTime=None" not in self.scontrol("show", "nodes"))


def node_name(host: Host) -> str:
    return f"node-{host.name}"
