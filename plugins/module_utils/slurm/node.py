"""This host as a Slurm node, seen and changed through Slurm's own commands."""

from __future__ import annotations

import re
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..basics.findings import Refusal, quote
from ..host.workload import Workload
from . import client

# A reason says whose a drain is.
# Slurm stores these, and every release knows its own drains by them. They must not change.
MAINTENANCE, SICK, PARKED = "baremetal.gpu maintenance: ", "baremetal.gpu health: ", "baremetal.gpu parked: "
UNFINISHED = "RUNNING,SUSPENDED,COMPLETING,CONFIGURING,STOPPED,SIGNALING,RESIZING,STAGE_OUT"


@dataclass(frozen=True)
class SlurmNode:
    name: str = ""
    state: list[str] = field(default_factory=list)
    reason: str = ""
    jobs: dict[str, str] = field(default_factory=dict)
    """The id that signals each job and no other, and a description for people."""
    problem: str = ""
    """Why Slurm could not be asked."""
    gres: str = ""

    @property
    def cordoned(self) -> bool:
        return bool({"DRAIN", "DOWN", "FAIL"} & set(self.state))

    @property
    def registered(self) -> bool:
        return not {"NOT_RESPONDING", "UNKNOWN", "INVALID_REG", "REBOOT_ISSUED"} & set(self.state)

    @property
    def cordoned_by_us(self) -> bool:
        # Slurm gives up on a reboot that waited for its slot, and no one else would resume that node.
        given_up = self.reason.endswith("reboot timed out") and (
            "DRAIN" not in self.state or self.reason.startswith("Reboot ASAP")
        )
        return self.cordoned and (self.reason.startswith(MAINTENANCE) or given_up)

    def lacks_quarantine(self, reason: str) -> bool:
        """The health check's drain is taken over, so that the node returns with its repair. Anyone else's stays."""
        is_ours = self.reason.startswith((MAINTENANCE, SICK))
        return not self.cordoned or (is_ours and self.reason != MAINTENANCE + reason)


def observe(workload: Workload) -> SlurmNode | None:
    if "slurmd" not in workload.services:
        return None
    try:
        return describe(name_of())
    except Refusal as refusal:
        return SlurmNode(problem=refusal.finding.evidence)


def name_of() -> str:
    daemon = client.slurmd()
    if named := client.option(daemon.arguments if daemon else [], "N"):
        return named
    for host_name in _host_names():
        answer = client.run("scontrol", "show", "aliases", host_name)
        if not answer.ok:
            break  # The next command will say why.
        if names := answer.stdout.split():
            return names[0]
    return socket.gethostname().partition(".")[0]  # A dynamic node is not in slurm.conf.


def _host_names() -> Iterator[str]:
    """Yield the names under which slurmd looks for its node, in its order."""
    whole = socket.gethostname()
    yield from dict.fromkeys((whole.partition(".")[0], whole))
    yield socket.getfqdn()
    yield "localhost"


def describe(name: str, with_jobs: bool = True) -> SlurmNode:
    """squeue has slurmctld send every job of the cluster, so leave the jobs out where they are not needed."""
    listing = client.ask("scontrol", "show", "node", name)
    squeue = ("squeue", "--noheader", "--all", f"--nodelist={name}", f"--states={UNFINISHED}", "--format=%i/%A %u %S")
    return parse(name, listing, client.ask(*squeue) if with_jobs else "")


def parse(name: str, listing: str, jobs: str) -> SlurmNode:
    state = re.search(r"^ +State=(\S+)", listing, re.MULTILINE)
    if not state:
        raise Refusal("slurm_unreachable", f"scontrol says {quote(listing)}.")
    reason = re.search(r"^ +Reason=(.*?)(?: \[[^\[\]]*@[^\[\]]*\])?$", listing, re.MULTILINE)
    described = {}
    for shown, number, user, start in re.findall(r"^ *([^\s/]+)/?(\d*) +(\S+) +(.+)$", jobs, re.MULTILINE):
        # One task of an array has the array's own number, which stands for all tasks, so it must be called 36_3.
        # A component of a heterogeneous job must go by its number: `scancel --signal` reads 93+1 as the whole of 93.
        described[number if "+" in shown else shown] = f"Slurm job {shown} of {user} (since {start})"
    gres = re.search(r"^ +Gres=(?!\(null\))(\S+)", listing, re.MULTILINE)
    return SlurmNode(name, state[1].split("+"), reason[1] if reason else "", described, gres=gres[1] if gres else "")


def reboots_from_controller(config: Mapping[str, str]) -> bool:
    return "reboot_from_controller" in config.get("SlurmctldParameters", "").lower()


def settings() -> dict[str, str]:
    return dict(re.findall(r"^(\w+) += (.*)$", client.ask("scontrol", "show", "config"), re.MULTILINE))


def cordon(node: SlurmNode, reason: str) -> None:
    if not node.cordoned:
        drain(node, MAINTENANCE + reason)


def quarantine(node: SlurmNode, reason: str) -> None:
    if node.lacks_quarantine(reason):
        drain(node, MAINTENANCE + reason)


def uncordon(node: SlurmNode) -> None:
    if node.cordoned_by_us:
        resume(node)


def park(node: SlurmNode, reason: str) -> None:
    """Park the node or, with no reason, release it. Someone else's drain stays as it is."""
    parked = node.cordoned and node.reason.startswith(PARKED)
    if reason and (parked or node.cordoned_by_us or not node.cordoned):
        drain(node, PARKED + reason)
    elif parked:
        resume(node)


def terminate(node: SlurmNode) -> None:
    """--full reaches only a batch script and its children. An interactive job or a later component has none."""
    for job in node.jobs:  # It may have ended just now.
        client.run("scancel", "--signal=TERM", job)
        client.run("scancel", "--full", "--signal=TERM", job)


def drain(node: SlurmNode, reason: str) -> None:
    client.ask("scontrol", "update", f"nodename={node.name}", "state=drain", f"reason={reason}")


def resume(node: SlurmNode) -> None:
    client.ask("scontrol", "update", f"nodename={node.name}", "state=resume")
