"""Reading one host and trying the request on it, before anything changes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.codes.entry import WARNING
from ...module_utils.basics.findings import Finding, Refusal
from ...module_utils.containerd.ownership import DOCKER
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.standing import Standing
from ...module_utils.pools.offers import Offers
from ...module_utils.pools.status import Configuration
from ..ansible_api.remote import checked
from ..containerd import runtime
from ..maintenance import slurm_archive
from ..maintenance.policy import Policy
from ..pools import declaration, manifests
from ..settings import spelling
from ..settings import update_policy as updates
from ..settings.variables import VARIABLES
from . import options
from .context import Context
from .state import HostState

PACKAGES = ("driver", "toolkit")
# What each playbook surveys. One with packages also reads the pool's declaration.
SUBJECTS = {
    "site": (*PACKAGES, "containerd", "slurm", "health"),
    "plan": (*PACKAGES, "health"),
    "rollout": PACKAGES,
    **dict.fromkeys(("doctor", "reconcile"), ("health",)),
    **dict.fromkeys(("rollback", "reboot", "control", "uninstall"), ()),
}
REBOOTING = ("rollout", "rollback", "reboot", "reconcile")


def start(context: Context, state: HostState) -> None:
    """Take the first step of one of the collection's playbooks."""
    _refuse_inventory_targets(context)
    if state.intent in REBOOTING:
        _refuse_slices_without_cluster(context)
    misspelt = spelling.check(context.variables, VARIABLES, spelling.GUARDS if state.intent in REBOOTING else ())
    state.findings += [each for each in misspelt if not each.fatal]
    state.misspelt_guards = [each for each in misspelt if each.fatal]
    subjects: Sequence[str] = SUBJECTS[state.intent]
    state.health_only_reports = state.intent == "reconcile" and not context.settings["gpu_maintenance_on_findings"]
    (survey_with_pool if "driver" in subjects else survey)(context, state, subjects)


def misspelt_guards(context: Context) -> list[Finding]:
    return [each for each in spelling.check(context.variables, VARIABLES, spelling.GUARDS) if each.fatal]


def survey_with_pool(context: Context, state: HostState, subjects: Sequence[str]) -> None:
    _read_settings(context, state)
    declared = manifests.load(context.settings["gpu_node_pool_manifests"])
    state.spec, state.configuration = declaration.spec_of(context.settings, declared), None
    pool: dict[str, Any] = {"name": state.pool, "spec": serial.dump(state.spec), "host": context.host_name}
    # The stored scouts may have been renamed or left out, so a run's first host always asks for news.
    pool["leads"] = context.host_name == context.variables["ansible_play_batch"][0]
    answer = survey(context, state, subjects, pool)
    if "planned_for" in answer:
        state.configuration = serial.load(Configuration, answer["planned_for"])
    try:
        state.offers = serial.load(Offers, checked(answer["offers"])) if "offers" in answer else None
    except Refusal as refusal:  # It matters only if the pool has to choose.
        state.no_offers = refusal.finding


def survey(
    context: Context, state: HostState, subjects: Sequence[str], pool: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Observe the host and plan these subjects, in one remote call."""
    _read_settings(context, state)
    settings = context.settings
    packages = {each: options.without_secrets(options.packages(context, state, each)) for each in PACKAGES}
    # Where the driver role runs too, it reports another version itself, as staged.
    judges_version = state.intent in ("doctor", "") and "driver" not in (*subjects, *state.results)
    asked = {
        **{subject: public for subject, (public, _secret) in packages.items()},
        "containerd": options.containerd(settings).location() if settings["nvidia_containerd_enabled"] else None,
        "health": options.health(context, settings["nvidia_driver_version"] if judges_version else ""),
    }
    if "slurm" in subjects:
        asked["slurm"] = {
            "digest": hashlib.sha256(slurm_archive.build(options.health(context), state.policy.excused)).hexdigest()
        }
    answer = context.remote.call(
        "host_survey",
        {
            **{subject: asked[subject] for subject in subjects},
            "secrets": {subject: secret for subject, (_public, secret) in packages.items()},
            "pool": pool,
            "ask_slurm": state.intent != "doctor",
        },
    )
    state.host, state.standing = serial.load(Observation, answer["host"]), serial.load(Standing, answer["standing"])
    state.identity = state.identity or f"{state.host.system.uuid}/{state.host.system.boot_id}"
    for subject in subjects:
        result = answer.get(subject, {})
        if pool and subject in PACKAGES:  # These count only if the pool's configuration turns out to be theirs.
            state.plans |= {subject: result} if result else {}
        elif subject == "containerd" and checked(result):
            state.plans[subject] = _plan_containerd(context, state.host, result)
        elif subject == "health" and state.health_only_reports:  # Its failure must stop nothing.
            state.plans[subject] = result
        else:
            state.plans[subject] = checked(result)
    return answer


def _read_settings(context: Context, state: HostState) -> None:
    settings = context.settings
    settings.check()
    state.waivers, state.policy = options.waivers(context), Policy.of(settings)
    state.mig_config, state.pool = settings["gpu_operator_mig_config"], settings["gpu_node_pool_name"]
    state.update_policy = updates.of(settings.of("gpu_node_pool"))
    shared = [settings.of("baremetal_gpu"), settings.of("gpu_operator") | {"mig_config": None}]  # That one is per host.
    state.cluster_settings = hashlib.sha256(json.dumps(shared, sort_keys=True).encode()).hexdigest()


def _refuse_inventory_targets(context: Context) -> None:
    if "gpu_hosts" not in context.variables or "gpu_hosts" in context.extra_variables:
        return
    if "gpu_hosts" in context.variables["hostvars"][context.host_name]:
        raise Refusal(
            "invalid_setting",
            "gpu_hosts is set in the inventory, which is read too late to choose the hosts.",
            remedy="Remove it there, and pass -e gpu_hosts=PATTERN.",
        )


def _refuse_slices_without_cluster(context: Context) -> None:
    if context.is_slice and not context.has_cluster:
        raise Refusal(
            "invalid_setting",
            "This is one slice of an AWX job, and without a cluster the slices cannot share a limit.",
            remedy="Set the job template's slice count to 1.",
        )


def _plan_containerd(context: Context, host: Observation, answer: dict[str, Any]) -> dict[str, Any]:
    try:
        result = runtime.ensure_inspected(context.remote, answer, options.containerd(context.settings), apply=False)
    except Refusal as refusal:
        if refusal.finding.code == "cri_disabled" and "kubernetes" not in host.workload.schedulers:
            # Docker's packaging switches CRI off, and without a kubelet nothing misses it.
            return {
                "changed": False,
                "findings": [serial.dump(replace(refusal.finding, severity=WARNING, remedy=DOCKER))],
            }
        raise
    del result["diff"]  # The state is printed with -v, and a configuration can hold passwords.
    return result
