"""This host as a Slurm node, seen and changed through Slurm's own commands."""

from __future__ import annotations

import os
import re
import socket
from dataclasses import dataclass, field

from ..basics import commands
from ..basics.files import read_value
from ..basics.findings import Refusal, quote
from ..host.workload import Workload

# A reason says whose a drain is.
WINDOW, SICK, PARKED = "baremetal.gpu maintenance: ", "baremetal.gpu health: ", "baremetal.gpu parked: "
TIMEOUT = 20
UNFINISHED = "RUNNING,SUSPENDED,COMPLETING,CONFIGURING,STOPPED,SIGNALING,RESIZING,STAGE_OUT"


@dataclass(frozen=True)
class SlurmNode:
    name: str = ""
    state: list[str] = field(default_factory=list)
    reason: str = ""
    jobs: dict[str, str] = field(default_factory=dict)
    """Each job's id, and a description for people."""
    problem: str = ""
    """Why Slurm could not be asked."""

    @property
    def closed(self) -> bool:
        return bool({"DRAIN", "DOWN", "FAIL"} & set(self.state))

    @property
    def registered(self) -> bool:
        return not {"NOT_RESPONDING", "UNKNOWN", "INVALID_REG", "REBOOT_ISSUED"} & set(self.state)

    @property
    def closed_by_us(self) -> bool:
        # Slurm gives up on a reboot that waited for its slot, and no one else would resume that node.
        given_up = self.reason.endswith("reboot timed out") and (
            "DRAIN" not in self.state or self.reason.startswith("Reboot ASAP")
        )
        return self.closed and (self.reason.startswith(WINDOW) or given_up)


def observe(workload: Workload) -> SlurmNode | None:
    if "slurmd" not in workload.services:
        return None
    try:
        return describe(name_of(workload))
    except Refusal as refusal:
        return SlurmNode(problem=refusal.finding.evidence)


def name_of(workload: Workload) -> str:
    command = read_value(f"/proc/{workload.services.get('slurmd')}/cmdline").split("\0")
    attached = next((word[2:] for word in command if re.match(r"-N.", word)), None)
    if named := commands.option(command, "-N") or attached:
        return named
    short = socket.gethostname().partition(".")[0]
    return (commands.run(["scontrol", "show", "aliases", short], TIMEOUT).stdout.split() or [short])[0]


def describe(name: str) -> SlurmNode:
    listing = _ask("scontrol", "show", "node", name)
    jobs = _ask("squeue", "--noheader", "--all", f"--nodelist={name}", f"--states={UNFINISHED}", "--format=%A %u %S")
    return parse(name, listing, jobs)


def parse(name: str, listing: str, jobs: str) -> SlurmNode:
    state = re.search(r"^ +State=(\S+)", listing, re.MULTILINE)
    if not state:
        raise Refusal("slurm_unreachable", f"scontrol says {quote(listing)}.")
    reason = re.search(r"^ +Reason=(.*?)(?: \[[^\[\]]*@[^\[\]]*\])?$", listing, re.MULTILINE)
    lines = [line.split(maxsplit=2) for line in jobs.splitlines()]
    described = {job[0]: f"Slurm job {job[0]} of {job[1]} (since {job[2]})" for job in lines if len(job) == 3}
    return SlurmNode(name, state[1].split("+"), reason[1] if reason else "", described)


def settings() -> dict[str, str]:
    return dict(re.findall(r"^(\w+) += (.*)$", _ask("scontrol", "show", "config"), re.MULTILINE))


def close(node: SlurmNode, reason: str) -> None:
    if not node.closed:
        drain(node, WINDOW + reason)


def reopen(node: SlurmNode) -> None:
    if node.closed_by_us:
        resume(node)


def park(node: SlurmNode, reason: str) -> None:
    """Park the node or, with no reason, release it. Someone else's drain stays as it is."""
    parked = node.closed and node.reason.startswith(PARKED)
    if reason and (parked or node.closed_by_us or not node.closed):
        drain(node, PARKED + reason)
    elif parked:
        resume(node)


def terminate(node: SlurmNode) -> None:
    for job in node.jobs:
        _run("scancel", "--full", "--signal=TERM", job)  # It may have ended just now.


def drain(node: SlurmNode, reason: str) -> None:
    _ask("scontrol", "update", f"nodename={node.name}", "state=drain", f"reason={reason}")


def resume(node: SlurmNode) -> None:
    _ask("scontrol", "update", f"nodename={node.name}", "state=resume")


def _run(*argv: str) -> commands.Result:
    # A user's defaults for these programs are filters, which could hide jobs.
    defaults = [f"--unset={name}" for name in os.environ if name.startswith(("SQUEUE_", "SCANCEL_"))]
    return commands.run(["env", *defaults, *argv], TIMEOUT)


def _ask(*argv: str) -> str:
    result = _run(*argv)
    if not result.ok:
        raise Refusal("slurm_unreachable", f"{argv[0]} says {quote(result.output or 'nothing in time')}.")
    return result.stdout
