"""Report on a run."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.reports.tasks import doctor, planning, status, summary, verify
from ..plugin_utils.run.action import FLAG, TEXT, SubjectAction
from ..plugin_utils.run.task import FleetTask, HostTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "keep_host": Task(summary.keep_host),
        "summary": FleetTask(summary.summarise, {"name_reboots": FLAG}),
        "findings": FleetTask(summary.verdict, {"done": TEXT}),
        "read_status": HostTask(status.read, starts_run=True),
        "status": FleetTask(status.report),
        "plan": FleetTask(planning.report),
        "health": FleetTask(doctor.report),
        "verification": FleetTask(verify.report),
    }
