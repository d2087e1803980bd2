"""Today's reconcile.yml takes over a release's maintenance at any stage, under the eyes of the model's referee."""

import pytest

from contract import goldens, histories

CASES = [
    pytest.param(history, state, outcome, id=f"{release}-{name}-{stage}")
    for release in goldens.RELEASES
    for name, history in histories.HISTORIES.items()
    for stages, outcome in [histories.unpacked(release, name)]
    for stage, state in stages.items()
]


@pytest.mark.parametrize(("history", "state", "outcome"), CASES)
def test_it_ends_as_the_release_would_have_ended_it_with_no_further_reboot(history, state, outcome):
    with histories.resumed(history, state) as world:
        world.reconcile_on_schedule(runs=4)
        assert histories.outcome(world) == outcome
        world.referee.assert_at_rest(parked=[host for host in world if host.operation])
