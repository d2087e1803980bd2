"""Telling which of a BMC's systems is a host."""

import uuid

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power.identity import Identity, position
from hypothesis import given
from hypothesis import strategies as st

ONE, OTHER = "e7b45c00-8909-11eb-8000-3cecef000001", "e7b45c00-8909-11eb-8000-3cecef000002"
FROM_MAC = "00000000-0000-0000-0000-3cecef000001"


@pytest.mark.parametrize(
    ("host", "system", "is_same"),
    [
        ((ONE, ""), ("005CB4E7-0989-EB11-8000-3CECEF000001", "S1"), True),
        ((ONE, "S12"), (FROM_MAC, "s12 "), True),
        ((ONE, "S12"), (OTHER, "S12"), False),  # Two nodes of one chassis.
        ((ONE, "S12"), (ONE, "S13"), False),
        (("03000200-0400-0500-0006-000700080009", "To be filled by O.E.M."),) * 2 + (False,),
        ((str(uuid.UUID(int=2**128 - 1)), "0123456789"),) * 2 + (False,),
    ],
)
def test_one_name_must_agree_and_none_may_differ(host, system, is_same):
    assert Identity(*host).is_same(Identity(*system)) is is_same


@given(st.lists(st.uuids(version=4), min_size=2, max_size=5, unique=True), st.data())
def test_a_host_is_found_at_any_place_but_never_twice(names, data):
    systems = [Identity(str(each)) for each in names]
    at = data.draw(st.integers(0, len(systems) - 1))
    assert position(systems[at], systems, "bmc") == at
    for doubtful in ([*systems, systems[at]], systems[:at] + systems[at + 1 :]):
        with pytest.raises(Refusal, match="bmc_mismatch"):
            position(systems[at], doubtful, "bmc")
