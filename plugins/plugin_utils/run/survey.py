"""The one remote call that reads a host and plans its components."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Refusal
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance import visits
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.pools.offers import Offers
from ...module_utils.pools.status import Configuration
from ..ansible_api.remote import checked
from ..maintenance.policy import Policy
from ..pools import declaration, gpu_settings, manifests
from ..settings import update_policy as updates
from . import options
from .components import COMPONENTS, PACKAGES
from .context import Context
from .state import HostState

HEALTH = "health"


def survey_with_pool(context: Context, state: HostState, parts: Sequence[str]) -> None:
    read_settings(context, state)
    declared = manifests.load(context.settings["gpu_node_pool_manifests"])
    state.spec, state.configuration = declaration.spec_of(context.settings, declared), None
    state.gpu_settings = gpu_settings.declared(context.settings)
    pool: dict[str, Any] = {"name": state.pool, "spec": serial.dump(state.spec), "host": context.host_name}
    # The hosts stored for the release check may have been renamed or left out, so a run's first host always does it.
    pool["leads"] = context.host_name == context.variables["ansible_play_batch"][0]
    answer = survey(context, state, parts, pool)
    if "planned_for" in answer:
        state.configuration = serial.load(Configuration, answer["planned_for"])
    try:
        state.offers = serial.load(Offers, checked(answer["offers"])) if "offers" in answer else None
    except Refusal as refusal:  # It matters only if the pool has to choose.
        state.no_offers = refusal.finding


def survey(
    context: Context, state: HostState, parts: Sequence[str], pool: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Observe the host and plan these components, and perhaps its health."""
    read_settings(context, state)
    planned, profile = [COMPONENTS[name] for name in parts if name != HEALTH], state.profile
    asked = {each.name: each.request(context, state) for each in planned}
    if HEALTH in parts:
        # Where the driver role runs too, it reports another version itself, as staged.
        judges_version = profile.expect_declared_version and "driver" not in (*parts, *state.results)
        of_health = options.health(context, context.settings["nvidia_driver_version"] if judges_version else "")
        asked[HEALTH] = of_health | {"remember": _keeps_history(context, state)}
    secrets = {name: options.without_secrets(options.packages(context, state, name))[1] for name in PACKAGES}
    secrets["dcgm"] = secrets["driver"]
    visit = options.visit(context, visits.RECONCILE) if profile.is_scheduled else None
    answer = context.remote.call(
        "host_survey", {**asked, "secrets": secrets, "pool": pool, "ask_slurm": profile.ask_slurm, "visit": visit}
    )
    state.host, state.host_status = (
        serial.load(Observation, answer["host"]),
        serial.load(HostStatus, answer["host_status"]),
    )
    state.identity = state.identity or f"{state.host.system.uuid}/{state.host.system.boot_id}"
    for each in planned:
        result = answer.get(each.name, {})
        if pool and each.in_pool:  # These count only if the pool's configuration turns out to be theirs.
            state.plans |= {each.name: result} if result else {}
        else:
            state.plans[each.name] = each.plan(context, state, checked(result))
    if HEALTH in parts:  # A check that only reports must stop nothing by failing.
        state.plans[HEALTH] = answer[HEALTH] if state.health_only_reports else checked(answer[HEALTH])
    return answer


def _keeps_history(context: Context, state: HostState) -> bool:
    """A run that only looks, or finds nothing to do, leaves the host as it was."""
    maintains = state.profile.has_summary and state.profile.takes_nodes_out
    return context.apply and (maintains or state.touched or state.was_out or state.rebooted)


def read_settings(context: Context, state: HostState) -> None:
    settings = context.settings
    settings.check()
    state.waivers, state.policy = options.waivers(context), Policy.of(settings)
    state.mig_config, state.pool = settings["gpu_operator_mig_config"], settings["gpu_node_pool_name"]
    state.update_policy = updates.of(settings.of("gpu_node_pool"))
    shared = [settings.of("baremetal_gpu"), settings.of("gpu_operator") | {"mig_config": None}]  # That one is per host.
    state.cluster_settings = hashlib.sha256(json.dumps(shared, sort_keys=True).encode()).hexdigest()
