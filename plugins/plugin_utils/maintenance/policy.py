"""The user's rules for one host's maintenance."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils.maintenance.operation import SAFE
from ...module_utils.verify.model import QUICK
from ..settings.variables import NO_TEST, Settings

NOTICE, PATCH, CHECK, POWER_CYCLE = HOOKS = ("notice", "patch", "check", "power_cycle")


@dataclass(frozen=True)
class Policy:
    max_unavailable: str = "1"
    max_cordoned: str = "1"
    windows: list[str] = field(default_factory=list)
    timezone: str = "UTC"
    hooks: dict[str, str] = field(default_factory=dict)
    """The file of tasks for each hook that is set."""
    notice_period: int = 0
    soak: int = 0
    boot_timeout: int = 1800
    termination_timeout: int = 600
    eviction_timeout: int = 300
    interruptible: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)
    """The systemd units and programs whose work is no job."""
    ownership_label: str = ""
    control_plane: bool = False
    slurm_mode: str = SAFE
    repair: bool = False
    repair_mode: str = SAFE
    repair_attempts: int = 3
    repair_max_sick: str = "20%"
    test_level: str = QUICK
    """The level with which a maintenance ends, or "" for none."""
    burn_in: int = 600
    tolerated_loss: int | None = None
    has_bmc: bool = False
    bmc_cycle_silent_host: bool = False

    @property
    def cycles_silent_host(self) -> bool:
        return POWER_CYCLE in self.hooks or (self.has_bmc and self.bmc_cycle_silent_host)

    @classmethod
    def of(cls, settings: Settings) -> Policy:
        given = settings.of("gpu_maintenance")
        hooks = {name: given[f"{name}_tasks"] for name in HOOKS if given[f"{name}_tasks"]}
        level = settings["gpu_verify_after_maintenance"]
        return cls(
            hooks=hooks,
            has_bmc=bool(given["bmc_address"]),
            test_level="" if level == NO_TEST else level,
            burn_in=settings["gpu_verify_duration"],
            tolerated_loss=settings["gpu_node_pool_tolerated_loss"],
            **{name: value for name, value in given.items() if name in cls.__dataclass_fields__},
        )
