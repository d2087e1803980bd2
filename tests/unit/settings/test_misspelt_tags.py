"""A tag that is nearly one of ours is named; the user's own tags are not."""

from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.hosts.tasks import preflight


@pytest.mark.parametrize(
    ("wanted", "skipped", "meant"),
    [
        (["nvidia_containerd", "nvidia_toolkt"], [], ["nvidia_toolkit?"]),
        (["all"], ["gpu-operator"], ["gpu_operator?"]),
        (["nvidia_containerd", "app", "gpu", "nvidia_drivers"], ["never", "gpu_health"], []),
    ],
)
def test_a_near_miss_is_warned_of(wanted, skipped, meant):
    warnings = []
    play = SimpleNamespace(tags={"nvidia_drivers"}, warn=warnings.append)
    context = SimpleNamespace(play=play, variables={"ansible_run_tags": wanted, "ansible_skip_tags": skipped})
    assert preflight.check_tags(context, ["nvidia_containerd"]) == {"selected": True}
    assert [each.partition("Did you mean ")[2] for each in warnings] == meant
