"""Running the Slurm commands that belong to this host's slurmd, with its configuration."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache

from ..basics import commands
from ..basics.findings import Refusal, quote
from ..host.processes import Process, Table

TIMEOUT = 20
FETCHED_CONFIG = "/run/slurm/conf/slurm.conf"
# A user's defaults for these programs could hide jobs, or point at another cluster.
USERS_DEFAULTS = ("SQUEUE_", "SCANCEL_", "SCONTROL_", "SLURM_CLUSTERS")


def run(*argv: str) -> commands.Result:
    unset = [f"--unset={name}" for name in os.environ if name.startswith(USERS_DEFAULTS)]
    # `env` looks for the program, so the deadline holds even if Slurm is on a file server that is down.
    return commands.run(["env", *unset, *argv], TIMEOUT, environment(slurmd()))


def ask(*argv: str) -> str:
    result = run(*argv)
    if not result.ok:
        raise Refusal("slurm_unreachable", f"{argv[0]} says {quote(result.output or 'nothing in time')}.")
    return result.stdout


@cache
def slurmd(proc: str = "/proc") -> Process | None:
    """Root runs the programs that lie beside it, so a name is not enough."""
    for each in Table(proc).processes.values():
        if (
            each.name == "slurmd"
            and each.is_true_to_its_name
            and each.is_roots
            and not each.in_a_container
            and not each.pod
        ):
            return each
    return None


def environment(daemon: Process | None) -> dict[str, str]:
    """slurmd hands its programs neither PATH nor SLURM_CONF, and sudo resets both."""
    if not daemon:
        return {}
    its, folder = daemon.environment, os.path.dirname(daemon.executable)
    beside = [os.path.join(os.path.dirname(folder), "bin"), folder]
    standard = commands.SYSTEM_PATH.split(":")
    path = [each for each in beside if each not in standard]
    path += [*os.environ.get("PATH", "").split(":"), *standard, *its.get("PATH", "").split(":")]
    # In the order in which slurmd chooses its configuration.
    fetches = commands.option(daemon.arguments, "--conf-server") or its.get("SLURM_CONF_SERVER")
    files = [FETCHED_CONFIG] if fetches else [option(daemon.arguments, "f"), its.get("SLURM_CONF", "")]
    found = {
        "PATH": ":".join(dict.fromkeys(each for each in path if each.startswith("/"))),
        "SLURM_CONF": next((each for each in files if each.startswith("/")), ""),
        "LD_LIBRARY_PATH": its.get("LD_LIBRARY_PATH", ""),
    }
    return {name: value for name, value in found.items() if value}


def config_folder() -> str:
    """Return where slurmd looks for gres.conf and cgroup.conf: beside its slurm.conf."""
    daemon = slurmd()
    if named := environment(daemon).get("SLURM_CONF"):
        return os.path.dirname(named)
    prefix = os.path.dirname(os.path.dirname(daemon.executable)) if daemon else "/usr"
    # The default is fixed when Slurm is built. Without such a file, slurmd finds the controller in DNS.
    folders = [f"{prefix}/etc", "/etc/slurm", "/etc/slurm-llnl", os.path.dirname(FETCHED_CONFIG)]
    return next((each for each in folders if run("test", "-e", f"{each}/slurm.conf").ok), "/etc/slurm")


def option(command: Sequence[str], letter: str) -> str:
    """Return the value of one of slurmd's short options, which may follow flags and touch its value, as in -DNgpu1."""
    for word, following in zip(command, [*command[1:], ""]):
        if found := re.fullmatch(rf"-[bcCDGMsvZ]*{letter}(.*)", word):
            return found[1] or following
    return ""
