"""Finding a host that two groups put in different pools. Ansible itself would let one of them win in silence."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils.basics.findings import Refusal
from ..ansible_api.play import Play

VARIABLE = "gpu_node_pool_name"


def refuse_two_pools(play: Play, host_names: Iterable[str]) -> None:
    inventory, templar = play.inventory, play.templar
    pools = {group: value for group, variables in inventory.groups.items() if (value := variables.get(VARIABLE))}
    for host in host_names if len(pools) > 1 else ():
        claiming = [group for group in inventory.groups_of(host) if group in pools]
        # A child group overrides its parents on purpose, and so does the host's own variable.
        overridden = {parent for group in claiming for parent in inventory.ancestors_of(group)}
        claims = {str(templar.template(pools[each])).strip(): each for each in claiming if each not in overridden}
        if len(claims) > 1 and not inventory.own_variables(host).get(VARIABLE):
            listed = " and ".join(f"in pool {pool} by group {group}" for pool, group in sorted(claims.items()))
            raise Refusal("pool_conflict", f"Host {host} is {listed}.", remedy="Keep it in one of those groups.")
