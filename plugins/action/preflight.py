"""Check the tags, and inspect each host."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils.maintenance.operation import REBOOT, RECONFIGURE, REPAIR, VERIFY
from ..plugin_utils.hosts.tasks import preflight
from ..plugin_utils.maintenance import slurm_archive
from ..plugin_utils.run.action import FLAG, NAMES, TEXT, SubjectAction
from ..plugin_utils.run.components import COMPONENTS
from ..plugin_utils.run.task import FleetTask, HostTask, Task

# In Ansible's main process, so that the worker for each host need not.
slurm_archive.sources()

PROFILE = {
    "report_as": {**TEXT, "required": True},
    "plan": {**NAMES, "choices": [*COMPONENTS, "health", "updates", "operator"]},
    "plan_follows_tags": FLAG,
    "operations": {**NAMES, "choices": [REBOOT, RECONFIGURE, VERIFY, REPAIR]},
    "default_wait": {"type": "int"},
    "dry_run": FLAG,
    "earlier_revision": FLAG,
    "stage_toolkit": FLAG,
    "ignore_rollout": FLAG,
    "advisory_health": FLAG,
    "expect_declared_version": FLAG,
    "ask_slurm": FLAG,
    "is_scheduled": FLAG,
}


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "check_tags": FleetTask(preflight.check_tags, {"roles": NAMES, "inseparable": NAMES}),
        "inspect": HostTask(preflight.inspect, PROFILE, starts_run=True),
    }
