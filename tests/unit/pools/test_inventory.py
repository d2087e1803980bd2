"""A host that two groups put in different pools."""

from types import SimpleNamespace

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.ansible_api import inventory
from ansible_collections.baremetal.gpu.plugins.plugin_utils.pools.inventory import VARIABLE, refuse_two_pools


@pytest.fixture
def groups(monkeypatch):
    """gpu-01 is in the groups a and b, and each names a pool. tests/contract/ covers variables in files."""
    for reader in ("get_vars_from_inventory_sources", "get_vars_from_path"):
        monkeypatch.setattr(inventory, reader, lambda *_args: {})
    manager = InventoryManager(DataLoader(), parse=False)
    for name in "ab":
        manager.add_group(name)
        manager.add_host("gpu-01", name)
        manager.groups[name].set_variable(VARIABLE, f"pool-{name}")
    return manager


def check(manager):
    play = SimpleNamespace(inventory=inventory.Inventory(manager, DataLoader()), templar=SimpleNamespace(template=str))
    return refuse_two_pools(play, ["gpu-01"])


@pytest.mark.parametrize(
    "resolve",
    [
        lambda manager: manager.groups["a"].add_child_group(manager.groups["b"]),
        lambda manager: manager.groups["b"].set_variable(VARIABLE, "pool-a"),
        lambda manager: manager.get_host("gpu-01").set_variable(VARIABLE, "pool-b"),
    ],
    ids=["a child group", "the same pool", "the host's own variable"],
)
def test_two_pools_are_refused_until_one_wins_on_purpose(groups, resolve):
    with pytest.raises(Refusal) as refused:
        check(groups)
    assert refused.value.finding.evidence == "Host gpu-01 is in pool pool-a by group a and in pool pool-b by group b."
    resolve(groups)
    check(groups)
