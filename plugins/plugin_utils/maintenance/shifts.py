"""Which hosts take part in the rounds. The others wait outside, where a round costs nothing for them. Pure."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .planner import Round

ROUNDS = 100
"""The role's rounds_of_a_shift.yml has a few to spare."""
FEW = 8
"""So many hosts cost less to keep in the rounds than to call in."""


@dataclass(frozen=True)
class Shift:
    awake: list[str]
    rounds: int = 0
    """How many it has had. With 0, it is still to begin."""


def after(shift: Shift, plan: Round) -> tuple[Shift, Round]:
    """Return who is to stay or to come, and the plan with only the orders that this round can carry out.

    The next round gives a dropped order again, except one for a power cycle.
    """
    inside = [name for name in shift.awake if name in plan.waiting]
    orders = {name: order for name, order in plan.orders.items() if name in inside}
    must_end = not inside or orders != plan.orders or shift.rounds >= ROUNDS
    if must_end and not any(each.power_cycle for each in orders.values()):
        return Shift(_chosen(list(plan.waiting), plan)), replace(plan, orders={})
    return Shift(_chosen(inside, plan), shift.rounds + 1), replace(plan, orders=orders)


def _chosen(names: list[str], plan: Round) -> list[str]:
    """Those that are next in line fill the places that are left."""
    needed = [name for name in names if name in plan.orders or name not in plan.dormant]
    spare = sorted(
        set(names) - set(needed), key=lambda name: (not (wait := plan.waiting[name]) or not wait.ready, name)
    )
    return needed + spare[: max(0, FEW - len(needed))]
