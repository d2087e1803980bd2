"""What the roles of one playbook know about a host. It travels between tasks as a registered variable."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Finding
from ...module_utils.health.assess import Health
from ...module_utils.health.waivers import Waiver
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.operation import Operation

VARIABLE = "baremetal_gpu_host"
FLEET_VARIABLE = "baremetal_gpu_fleet"


@dataclass
class HostState:
    playbook: str
    collecting: bool = False
    """Whether failures wait for the run's report; if not, the step that meets one fails."""
    cluster_settings: str = ""
    """A digest of the variables that all hosts must share."""
    host: Observation | None = None
    plans: dict[str, Any] = field(default_factory=dict)
    """What the survey found for each subject, until that subject's step uses it."""
    results: dict[str, Any] = field(default_factory=dict)
    health: Health | None = None
    waivers: list[Waiver] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    stopped: bool = False
    touched: bool = False
    """Whether the host was changed, or in check mode would have been, since it was observed."""
    operation: Operation | None = None
    node_name: str = ""
    mig_config: str = ""
    driver_package: str = ""
    """The package version of the installed driver, if the collection manages it."""
    waiting_since: float | None = None
    had_window: bool = False
    behind: list[str] = field(default_factory=list)
    """The hosts whose failure has stopped the rollout before this one's turn."""

    @classmethod
    def registered(cls, variables: Mapping[str, Any], playbook: str) -> HostState | None:
        data = variables.get(VARIABLE, {}).get("state")
        return serial.load(cls, data) if data and data["playbook"] == playbook else None

    @property
    def fault(self) -> Finding | None:
        return next((each for each in self.findings if each.fatal), None)

    def note(self, result: Mapping[str, Any]) -> None:
        """Take in what a module or a plan reports."""
        self.touched |= bool(result.get("changed"))
        self.findings += [serial.load(Finding, each) for each in result.get("findings", [])]

    def stop(self, cause: Finding) -> None:
        self.findings.append(cause)
        self.stopped = True
