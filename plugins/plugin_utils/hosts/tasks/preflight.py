"""The first tasks of every playbook: checking the tags, and inspecting each host."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from typing import Any

from ....module_utils.basics.findings import Refusal, some
from ...run import survey, tags, variable_checks
from ...run.components import COMPONENTS
from ...run.context import Context
from ...run.profile import POOL_ROLES, Profile
from ...run.state import HostState


def check_tags(context: Context, roles: Sequence[str] = (), inseparable: Sequence[str] = ()) -> dict[str, Any]:
    """Tell whether the tags select any of the playbook. Refuse a selection that would do harm."""
    _warn_of_near_misses(context)
    skipped = tags.unwanted(context)
    selected = [role for role in roles if tags.selects(context, role)]
    if not selected and (roles or not tags.selects(context)):
        _report_nothing_selected(context, roles)
        return {"selected": False}
    if left_out := [role for role in inseparable if role in skipped]:
        evidence = f"This playbook runs as a whole, so it cannot leave out {some(left_out)}."
        raise Refusal("invalid_setting", evidence, remedy="Run it without that in --skip-tags.")
    if "gpu_operator" in selected and "gpu_health" in skipped and context.has_cluster:
        evidence = "--skip-tags gpu_health would let the GPU Operator onto hosts whose health is unknown."
        raise Refusal("invalid_setting", evidence, remedy="Skip gpu_operator as well, or neither.")
    return {"selected": True}


def inspect(context: Context, state: HostState, **options: Any) -> dict[str, Any]:
    """Read the host and plan every selected component, in one remote call."""
    chosen = options.pop("plan_follows_tags", False)
    skipped = [role for role in tags.ROLES if chosen and not tags.selects(context, role)]
    state.profile = profile = Profile(**options, skipped_roles=skipped)
    _check_variables(context, state)
    on_findings = context.settings["gpu_maintenance_on_findings"] and not context.settings["gpu_maintenance_repair"]
    state.health_only_reports = profile.advisory_health and not on_findings
    components = [COMPONENTS[name] for name in profile.plan if name in COMPONENTS]
    # The pool chooses its packages together, so each needs the other's plan.
    with_pool = any(each.in_pool for each in components) and profile.includes(*POOL_ROLES)
    parts = [each.name for each in components if (with_pool if each.in_pool else profile.includes(each.role))]
    parts += [survey.HEALTH] if survey.HEALTH in profile.plan else []
    (survey.survey_with_pool if with_pool else survey.survey)(context, state, parts)
    return {}


def _check_variables(context: Context, state: HostState) -> None:
    takes_nodes_out = state.profile.takes_nodes_out
    variable_checks.refuse_inventory_targets(context)
    if takes_nodes_out:
        variable_checks.refuse_slices_without_cluster(context)
        state.misspelt_guards = variable_checks.misspelt_guards(context)
    state.findings += variable_checks.warnings(context, with_guards=not takes_nodes_out)
    state.without_effect = variable_checks.without_effect(context, _roles_at_work(state.profile))


def _roles_at_work(profile: Profile) -> list[str]:
    roles = [COMPONENTS[name].role for name in profile.plan if name in COMPONENTS]
    roles += ["gpu_node_pool"] if any(role in POOL_ROLES for role in roles) else []
    roles += ["gpu_operator"] if "operator" in profile.plan else []
    roles += ["gpu_maintenance"] if profile.operations else []
    return [role for role in roles if profile.includes(role)]


def _warn_of_near_misses(context: Context) -> None:
    """Any tag may be meant for the user's other plays, so none is refused."""
    for tag in sorted({*tags.wanted(context), *tags.unwanted(context)} - {*tags.ROLES, *context.play.tags}):
        for meant in difflib.get_close_matches(tag, tags.ROLES, n=1, cutoff=0.8):
            context.play.warn(f"baremetal.gpu: The collection has no tag {tag}. Did you mean {meant}?")


def _report_nothing_selected(context: Context, roles: Sequence[str]) -> None:
    evidence = "--tags and --skip-tags select nothing of this playbook."
    remedy = f"Its tags are: {some(roles, len(roles))}." if roles else "It has no tags, so run it without them."
    if context.play.is_whole_run():
        raise Refusal("invalid_setting", evidence, remedy=remedy)
    # The tags may be meant for the user's other plays.
    context.play.warn(f"baremetal.gpu: {evidence} {remedy}")
