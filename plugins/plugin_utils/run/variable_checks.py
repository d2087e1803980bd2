"""Checks of the variables as a whole. A playbook and a role that is used alone make the same ones."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from ...module_utils.basics.findings import Finding, Refusal
from ..settings import preconditions, spelling
from ..settings.variables import VARIABLES
from .context import Context


def warnings(context: Context, with_guards: bool = True) -> list[Finding]:
    """Without `with_guards`, a misspelt guard is left to `misspelt_guards`."""
    found = spelling.check(context.variables, VARIABLES, () if with_guards else spelling.GUARDS)
    return [each for each in found if not each.fatal]


def without_effect(context: Context, roles: Collection[str]) -> list[Finding]:
    """Find the unknown variables, and the settings of these roles that lack what they depend on."""
    found = spelling.unknown(context.variables, VARIABLES)
    with suppress(Refusal):  # A bad value is for the task that needs it to refuse.
        found += preconditions.check(context.settings, roles, context.has_cluster)
    return found


def misspelt_guards(context: Context) -> list[Finding]:
    return [each for each in spelling.check(context.variables, VARIABLES, spelling.GUARDS) if each.fatal]


def refuse_slices_without_cluster(context: Context) -> None:
    if context.is_slice and not context.has_cluster:
        raise Refusal(
            "invalid_setting",
            "This is one slice of an AWX job, and without a cluster the slices cannot share a limit.",
            remedy="Set the job template's slice count to 1.",
        )


def refuse_inventory_targets(context: Context) -> None:
    if "gpu_hosts" not in context.variables or "gpu_hosts" in context.play.extra_variables:
        return
    if "gpu_hosts" in context.variables["hostvars"][context.host_name]:
        raise Refusal(
            "invalid_setting",
            "gpu_hosts is set in the inventory, which is read too late to choose the hosts.",
            remedy="Remove it there, and pass -e gpu_hosts=PATTERN.",
        )
