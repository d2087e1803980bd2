"""What the roles of one playbook know about a host. It travels between tasks as a registered variable."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Finding
from ...module_utils.gpu_settings.kept import Rules
from ...module_utils.health.assess import Health
from ...module_utils.health.waivers import Waiver
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.operation import Operation, VerifyRequest
from ...module_utils.maintenance.request_queue import Request
from ...module_utils.pools.offers import Offers
from ...module_utils.pools.status import Configuration, Spec
from ...module_utils.updates.model import Update, UpdatePolicy
from ...module_utils.verify.model import Measurement, Verdict
from ..ansible_api import scratch
from ..maintenance.machine import HookResult
from ..maintenance.planner import PollState
from ..maintenance.policy import Policy
from .profile import ROLE_ALONE, Profile

VARIABLE = "baremetal_gpu_host"
# What the tasks that run once register.
CHECK, PEERS, POOLS, ROUND, FLEET = (f"baremetal_gpu_{name}" for name in ("check", "peers", "pools", "round", "fleet"))
KEPT = "baremetal_gpu_kept"
"""What the other hosts answered that were to keep this host's power cycle."""


@dataclass
class HostState:
    playbook: str
    profile: Profile = ROLE_ALONE
    cluster_settings: str = ""
    """A digest of the variables that all hosts must share."""
    host: Observation | None = None
    identity: str = ""
    """The machine and its boot, as this run first saw them."""
    host_status: HostStatus = field(default_factory=HostStatus)
    plans: dict[str, Any] = field(default_factory=dict)
    """What the survey found for each component, until that component's task uses it."""
    results: dict[str, Any] = field(default_factory=dict)
    health: Health | None = None
    gated: bool = False
    """Whether it has been through the health gate, with whatever result."""
    health_only_reports: bool = False
    """Whether its health was read only for the report, so that it must change nothing and fail nothing."""
    node_unchecked: bool = False
    """Whether it has a Node whose readiness this run has not checked."""
    waivers: list[Waiver] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    misspelt_guards: list[Finding] = field(default_factory=list)
    """While any host has one, the run takes no further node. They fail it at its end."""
    without_effect: list[Finding] = field(default_factory=list)
    """Warnings of settings that do nothing. They are only printed, and so are kept apart from what judges the host."""
    checked_roles: list[str] = field(default_factory=list)
    """In a play of the user's, the roles whose settings have been checked for that."""
    stopped: bool = False
    touched: bool = False
    """Whether the host was changed, or in check mode would have been, since it was observed."""
    mig_config: str = ""

    pool: str = ""
    spec: Spec | None = None
    gpu_settings: Rules | None = None
    """What it declares to its pool. A rollback reads no declaration."""
    offers: Offers | None = None
    no_offers: Finding | None = None
    configuration: Configuration | None = None
    """The pool's, which the plans of the driver and the toolkit follow."""
    update_policy: UpdatePolicy = field(default_factory=UpdatePolicy)
    update: Update = field(default_factory=Update)
    """What that comes to on this host, until it is downloaded."""

    policy: Policy = field(default_factory=Policy)
    poll_state: PollState = field(default_factory=PollState)
    polling_since: float = 0
    only_first_install: bool = False
    """Whether the driver's role has run, after which maintenance starts no other operation."""
    first_boot: str = ""
    """The boot that a first install must end."""
    request: Request | None = None
    """The reboot that this run is to ask for."""
    hook: str = ""
    """The hook that is running."""
    hook_result: HookResult | None = None
    rebooted: bool = False
    would_reboot: bool = False
    """In check mode, whether the run would have rebooted it."""
    quarantines: str = ""
    """Why this run is to quarantine it, until its first poll has."""
    repairs_on_request: bool = False
    repair_halted: bool = False
    """Whether its pool's circuit breaker has tripped."""
    would_repair: str = ""
    """In check mode, what the run would have done about its faults."""
    was_out: bool = False
    test: VerifyRequest | None = None
    """The test that this run is to ask for. While it is set, maintenance starts no other operation."""
    verdict: Verdict | None = None
    """The probe's, if it was given during this run."""
    before: Measurement | None = None
    after: Measurement | None = None
    """A canary's figures without and with its change."""

    @classmethod
    def registered(cls, variables: Mapping[str, Any], playbook: str) -> HostState | None:
        data = variables.get(VARIABLE, {}).get("state")
        data = scratch.get(data) if isinstance(data, str) else data  # A task that fails only names its state.
        return serial.load(cls, data) if data and data["playbook"] == playbook else None

    @property
    def operation(self) -> Operation | None:
        return self.host_status.operation

    @property
    def fault(self) -> Finding | None:
        return next((each for each in self.findings if each.fatal), None)

    @property
    def has_jobs_of_its_own(self) -> bool:
        """Whether it has jobs that are no pods."""
        work, slurm = self.host.workload.excusing(self.policy.excused) if self.host else None, self.host_status.slurm
        return bool((work and (work.loose_gpu_pids or work.other_jobs)) or (slurm and slurm.jobs))

    @property
    def runs_as_observed(self) -> bool:
        """Whether nothing was changed since it was observed, except that packages were staged."""
        changing = [result for result in self.results.values() if result.get("changes")]
        return not self.touched or (bool(changing) and all(result.get("only_staged") for result in changing))

    @property
    def loaded_package(self) -> str | None:
        return self.host_status.loaded_package(self.host) if self.host else None

    def note(self, result: Mapping[str, Any]) -> None:
        """Take in what a module or a plan reports."""
        self.touched |= bool(result.get("changed"))
        self.findings += [serial.load(Finding, each) for each in result.get("findings", [])]

    def observe(self, host: Observation, status: HostStatus) -> None:
        """Take in an answer during maintenance. An operation is forgotten when it ends, so its figures are kept."""
        if status.queue.verdict != self.host_status.queue.verdict:
            self.verdict = status.queue.verdict
        for operation in filter(None, (self.operation, status.operation)):
            if operation.is_in_maintenance and operation.verdict and operation.verdict == status.queue.verdict:
                self.verdict = operation.verdict
            if operation.is_in_maintenance and operation.baseline:
                self.before = operation.baseline.measurement
            self.after = operation.tried or self.after
        self.host, self.host_status = host, status

    def stop(self, cause: Finding) -> None:
        self.findings.append(cause)
        self.stopped = True


def aliases(states: Mapping[str, HostState]) -> dict[str, str]:
    """Return each further inventory name of a machine, with its first."""
    first: dict[str, str] = {}
    named = {name: first.setdefault(state.identity, name) for name, state in states.items() if state.identity}
    return {name: own for name, own in named.items() if own != name}
