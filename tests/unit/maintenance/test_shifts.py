"""Who takes part in the rounds."""

from ansible_collections.baremetal.gpu.plugins.plugin_utils.maintenance import shifts, waits
from ansible_collections.baremetal.gpu.plugins.plugin_utils.maintenance.planner import Order, Round
from ansible_collections.baremetal.gpu.plugins.plugin_utils.maintenance.shifts import Shift
from hypothesis import given
from hypothesis import strategies as st

NAMES = st.sets(st.sampled_from([f"gpu-{number}" for number in range(20)]))


@given(NAMES, NAMES.filter(bool), NAMES, NAMES, st.integers(0, shifts.ROUNDS))
def test_every_order_is_carried_out_by_this_shift_or_the_next(inside, waiting, ordered, dormant, rounds):
    plan = Round({}, dict.fromkeys(ordered & waiting, Order()), [], dict.fromkeys(waiting, waits.SLOT), dormant)
    shift, now = shifts.after(Shift(sorted(inside), rounds), plan)
    assert set(plan.orders) <= set(shift.awake) <= waiting
    assert 0 < len(shift.awake) <= max(shifts.FEW, len(waiting - dormant | set(plan.orders)))
    if shift.rounds:
        assert (now.orders, set(shift.awake) <= inside) == (plan.orders, True)
    else:
        assert (now.orders, shifts.after(shift, plan)[1].orders) == ({}, plan.orders)


def test_a_power_cycle_is_not_dropped_for_a_host_that_is_outside():
    orders = {"silent": Order(power_cycle=True), "outside": Order()}
    plan = Round({}, orders, [], dict.fromkeys(orders, waits.SLOT))
    assert list(shifts.after(Shift(["silent"], shifts.ROUNDS), plan)[1].orders) == ["silent"]
