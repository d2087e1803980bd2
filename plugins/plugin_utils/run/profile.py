"""What a playbook is for, as its preflight task spells it out. No task asks which playbook it is in."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils.maintenance.operation import REBOOT, RECONFIGURE, VERIFY

POOL_ROLES = ("gpu_node_pool", "nvidia_driver", "nvidia_toolkit")


@dataclass(frozen=True)
class Profile:
    """modules/preflight.py describes each option."""

    report_as: str = ""
    plan: list[str] = field(default_factory=list)
    operations: list[str] = field(default_factory=list)
    default_wait: int = 0
    dry_run: bool = False
    earlier_revision: bool = False
    stage_toolkit: bool = False
    ignore_rollout: bool = False
    advisory_health: bool = False
    expect_declared_version: bool = False
    ask_slurm: bool = True
    is_scheduled: bool = False
    skipped_roles: list[str] = field(default_factory=list)
    """No option: the roles that --tags and --skip-tags leave out."""

    @property
    def has_summary(self) -> bool:
        """Whether a summary follows. If none does, each task reports for itself."""
        return bool(self.report_as)

    @property
    def takes_nodes_out(self) -> bool:
        return REBOOT in self.operations or VERIFY in self.operations

    def includes(self, *roles: str) -> bool:
        """Tell whether the tags select any of these roles."""
        return any(role not in self.skipped_roles for role in roles)


ROLE_ALONE = Profile(operations=[REBOOT, RECONFIGURE, VERIFY], expect_declared_version=True)
"""A play of the user's has no preflight task."""
