"""Every public variable, with its default and its parser. No other code reads a variable."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from ansible.errors import AnsibleError

from ...module_utils.basics.findings import Refusal, quote
from ...module_utils.basics.versions import driver_version
from ...module_utils.driver import request as driver
from ...module_utils.gpu_settings import rules
from ...module_utils.health import waivers
from ...module_utils.health.smi import DEFAULT_TIMEOUT
from ...module_utils.maintenance.operation import IMMEDIATE, MODES, SAFE
from ...module_utils.packages.options import fingerprint, proxy, url, word
from ...module_utils.pools.status import STRATEGIES
from ...module_utils.runtimes import table as runtimes
from ...module_utils.toolkit import runtime_settings
from ...module_utils.toolkit.ensure import toolkit_version
from ...module_utils.verify.model import LEVELS, QUICK, STANDARD
from ..basics import bounds, parsers
from . import bmc, schedules, selectors, values_file
from . import update_policy as updates

POOL_ACTIONS = ("pause", "resume", "abort", "delete_pool")
HOST_ACTIONS = ("cancel", "park", "release", "accept_hardware", "retire", "take_over", "repair")
ACTIONS = (*POOL_ACTIONS, *HOST_ACTIONS)
NO_TEST = "none"
MAY_HOLD_SECRETS = (bmc.address, bmc.login, url, word, proxy, values_file.parse)


class Variable(NamedTuple):
    parser: parsers.Parser
    default: Any = ""

    def parse(self, name: str, value: Any) -> Any:
        bounds.check(name, value)
        return self.parser(name, value)


VARIABLES = {
    "baremetal_gpu_kubeconfig": Variable(parsers.controller_path),
    "baremetal_gpu_kube_context": Variable(parsers.text),
    "baremetal_gpu_label_prefix": Variable(parsers.dns_name, "baremetal.gpu"),
    "baremetal_gpu_action": Variable(parsers.one_of(*ACTIONS)),
    "nvidia_driver_version": Variable(driver_version),
    "nvidia_driver_source": Variable(parsers.one_of(*driver.SOURCES), "auto"),
    "nvidia_driver_module_flavour": Variable(parsers.one_of(*driver.FLAVOURS), "auto"),
    "nvidia_driver_module_options": Variable(driver.module_options, {}),
    "nvidia_driver_excluded_gpus": Variable(driver.gpu_uuids, []),
    "nvidia_driver_libraries": Variable(driver.libraries, []),
    "nvidia_driver_peermem": Variable(parsers.boolean, False),
    "nvidia_driver_fabric": Variable(parsers.one_of(*driver.FABRICS), "auto"),
    "nvidia_driver_replace_runfile": Variable(parsers.boolean, False),
    "nvidia_driver_require_rollback": Variable(parsers.boolean, True),
    "nvidia_driver_repository": Variable(url),
    "nvidia_driver_key_url": Variable(url),
    "nvidia_driver_key_fingerprint": Variable(fingerprint),
    "nvidia_driver_username": Variable(word),
    "nvidia_driver_password": Variable(word),
    "nvidia_driver_proxy": Variable(proxy),
    "nvidia_driver_reboot": Variable(parsers.boolean, True),
    "nvidia_toolkit_version": Variable(toolkit_version),
    "nvidia_toolkit_settings": Variable(runtime_settings.parse, {}),
    "nvidia_toolkit_trust_visible_devices": Variable(parsers.boolean, None),
    "nvidia_toolkit_repository": Variable(url),
    "nvidia_toolkit_key_url": Variable(url),
    "nvidia_toolkit_key_fingerprint": Variable(fingerprint),
    "nvidia_toolkit_username": Variable(word),
    "nvidia_toolkit_password": Variable(word),
    "nvidia_toolkit_proxy": Variable(proxy),
    "nvidia_containerd_enabled": Variable(parsers.boolean, True),
    "nvidia_containerd_executable": Variable(parsers.host_path),
    "nvidia_containerd_config": Variable(parsers.host_path),
    "nvidia_containerd_restart": Variable(parsers.boolean, True),
    "nvidia_containerd_set_as_default": Variable(parsers.boolean, None),
    "nvidia_containerd_enable_cri": Variable(parsers.boolean, False),
    "gpu_runtime_enabled": Variable(parsers.boolean, None),
    "gpu_runtime_skip": Variable(parsers.any_of(*runtimes.NAMES), []),
    "gpu_runtime_restart": Variable(parsers.boolean, None),
    "gpu_runtime_set_as_default": Variable(parsers.boolean, None),
    **{f"gpu_settings_{name}": Variable(partial(rules.parse, name), {}) for name in rules.NAMES},
    "gpu_health_timeout": Variable(parsers.seconds, DEFAULT_TIMEOUT),
    "gpu_health_expected_gpus": Variable(parsers.count, None),
    "gpu_health_waivers": Variable(waivers.parse, []),
    "gpu_health_link_severity": Variable(parsers.one_of("warning", "fatal"), "warning"),
    "gpu_health_fail_on": Variable(parsers.one_of("fatal", "warning", "never"), "fatal"),
    "gpu_health_tolerated_hosts": Variable(parsers.share, "0"),
    "gpu_health_report_dir": Variable(parsers.controller_path),
    "gpu_health_bundle_size": Variable(parsers.mebibytes, 100),
    "gpu_health_bundle_timeout": Variable(parsers.seconds, 600),
    "gpu_verify_level": Variable(parsers.one_of(*LEVELS), STANDARD),
    "gpu_verify_after_maintenance": Variable(parsers.one_of(NO_TEST, *LEVELS), QUICK),
    "gpu_verify_duration": Variable(parsers.seconds, 600),
    "gpu_verify_install_dcgm": Variable(parsers.boolean, False),
    "gpu_verify_tools": Variable(parsers.any_of("dcgm", "nccl"), []),
    "gpu_maintenance_mode": Variable(parsers.one_of(*MODES), SAFE),
    "gpu_maintenance_reason": Variable(parsers.sentence),
    "gpu_maintenance_request_id": Variable(parsers.request_id),
    "gpu_maintenance_wait": Variable(parsers.delay, None),
    "gpu_maintenance_max_unavailable": Variable(parsers.positive_share, "1"),
    "gpu_maintenance_max_cordoned": Variable(parsers.positive_share, "1"),
    "gpu_maintenance_windows": Variable(schedules.windows, []),
    "gpu_maintenance_timezone": Variable(schedules.timezone, "UTC"),
    "gpu_maintenance_interruptible": Variable(selectors.parse_list, []),
    "gpu_maintenance_excused": Variable(parsers.names, []),
    "gpu_maintenance_ownership_label": Variable(selectors.parse),
    "gpu_maintenance_control_plane": Variable(parsers.boolean, False),
    "gpu_maintenance_on_reboot_required": Variable(parsers.boolean, False),
    "gpu_maintenance_on_findings": Variable(parsers.boolean, False),
    "gpu_maintenance_repair": Variable(parsers.boolean, False),
    "gpu_maintenance_repair_mode": Variable(parsers.one_of(SAFE, IMMEDIATE), SAFE),
    "gpu_maintenance_repair_attempts": Variable(parsers.one_to_ten, 3),
    "gpu_maintenance_repair_max_sick": Variable(parsers.positive_share, "20%"),
    "gpu_maintenance_slurm_mode": Variable(parsers.one_of(SAFE, IMMEDIATE), SAFE),
    "gpu_maintenance_slurm_write_gres": Variable(parsers.boolean, False),
    "gpu_maintenance_notice_tasks": Variable(parsers.controller_file),
    "gpu_maintenance_notice_period": Variable(parsers.delay, 0),
    "gpu_maintenance_patch_tasks": Variable(parsers.controller_file),
    "gpu_maintenance_check_tasks": Variable(parsers.controller_file),
    "gpu_maintenance_power_cycle_tasks": Variable(parsers.controller_file),
    "gpu_maintenance_bmc_address": Variable(bmc.address),
    "gpu_maintenance_bmc_username": Variable(bmc.login),
    "gpu_maintenance_bmc_password": Variable(bmc.login),
    "gpu_maintenance_bmc_ca_file": Variable(parsers.controller_file),
    "gpu_maintenance_bmc_validate_certs": Variable(parsers.boolean, True),
    "gpu_maintenance_bmc_cycle_silent_host": Variable(parsers.boolean, False),
    "gpu_maintenance_soak": Variable(parsers.delay, 0),
    "gpu_maintenance_boot_timeout": Variable(parsers.seconds, 1800),
    "gpu_maintenance_termination_timeout": Variable(parsers.seconds, 600),
    "gpu_maintenance_eviction_timeout": Variable(parsers.seconds, 300),
    "gpu_maintenance_takeover_after": Variable(parsers.seconds, 120),
    "gpu_node_pool_name": Variable(parsers.kubernetes_name, "default"),
    "gpu_node_pool_manifests": Variable(parsers.controller_paths, []),
    "gpu_node_pool_update_strategy": Variable(parsers.one_of(*STRATEGIES)),
    "gpu_node_pool_promote": Variable(parsers.boolean, False),
    "gpu_node_pool_revision": Variable(parsers.count, None),
    "gpu_node_pool_tolerated_failures": Variable(parsers.share, "0"),
    "gpu_node_pool_tolerated_loss": Variable(parsers.percentage, None),
    "gpu_node_pool_os_updates": Variable(updates.scope, "none"),
    "gpu_node_pool_kernel": Variable(updates.kernel),
    "gpu_node_pool_update_also": Variable(updates.groups, []),
    "gpu_node_pool_require_trial_boot": Variable(parsers.boolean, True),
    "gpu_operator_enabled": Variable(parsers.boolean, True),
    "gpu_operator_version": Variable(parsers.chart_version),
    "gpu_operator_repository": Variable(url, "https://helm.ngc.nvidia.com/nvidia"),
    "gpu_operator_chart": Variable(parsers.text, "gpu-operator"),
    "gpu_operator_namespace": Variable(parsers.kubernetes_name, "gpu-operator"),
    "gpu_operator_release_name": Variable(parsers.kubernetes_name, "gpu-operator"),
    "gpu_operator_dra": Variable(parsers.boolean, None),
    "gpu_operator_time_slicing_replicas": Variable(parsers.count, None),
    "gpu_operator_mig_strategy": Variable(parsers.one_of("none", "single", "mixed")),
    "gpu_operator_mig_config": Variable(parsers.label_value),
    "gpu_operator_dcgm_exporter": Variable(parsers.boolean, None),
    "gpu_operator_registry": Variable(parsers.registry),
    "gpu_operator_image_pull_secret": Variable(parsers.dns_name),
    "gpu_operator_values": Variable(values_file.parse, {}),
    "gpu_operator_timeout": Variable(parsers.seconds, 900),
}


class Settings:
    """One host's variables, normalised. An unset or blank variable has its default.

    Another host's variables are evaluated already, and need no templar.
    """

    def __init__(self, variables: Mapping[str, Any], templar: Any) -> None:
        self._variables, self._templar = variables, templar
        self._values: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = _read(name, self._variables, self._templar)
        return self._values[name]

    def check(self) -> None:
        """Refuse any bad value now, before a later step meets it."""
        for name in VARIABLES:
            self.__getitem__(name)

    def of(self, prefix: str) -> dict[str, Any]:
        """Return the variables that have this prefix, without it."""
        return {name.removeprefix(f"{prefix}_"): self[name] for name in VARIABLES if name.startswith(f"{prefix}_")}


def _read(name: str, variables: Mapping[str, Any], templar: Any) -> Any:
    variable = VARIABLES[name]
    try:
        value = variables.get(name)
        if templar and value:
            bounds.check(name, value)  # Ansible would write every alias out.
            value = templar.template(value)
        if value is None or (isinstance(value, str) and not value.strip()):
            return variable.default
        return variable.parse(name, value)
    except AnsibleError as error:
        if variable.parser not in MAY_HOLD_SECRETS:
            raise Refusal("invalid_setting", f"{name} cannot be evaluated: {quote(str(error))}.") from error
        raise Refusal(
            "invalid_setting",
            f"{name} cannot be evaluated. Ansible's reason is left out, because it may quote a secret.",
            remedy=f"Define what it refers to, or mark text that has {{{{ in it !unsafe. To see the reason, run "
            f"`ansible HOST -m debug -a var={name}`.",
        ) from None
