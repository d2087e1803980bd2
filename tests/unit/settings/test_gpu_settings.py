"""Reading GPU settings, and planning when each may be applied."""

from dataclasses import replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.gpu_settings import gpus, planning, rules
from ansible_collections.baremetal.gpu.plugins.module_utils.gpu_settings.gpus import Gpu
from ansible_collections.baremetal.gpu.plugins.module_utils.gpu_settings.kept import Kept
from ansible_collections.baremetal.gpu.plugins.module_utils.health import smi_xml
from ansible_collections.baremetal.gpu.plugins.module_utils.pools.offers import Offers
from ansible_collections.baremetal.gpu.plugins.module_utils.pools.status import PoolSettings, Spec
from ansible_collections.baremetal.gpu.plugins.plugin_utils.pools import nodepool, revisions
from ansible_collections.baremetal.gpu.plugins.plugin_utils.pools.gpu_settings import gathered
from hypothesis import given
from hypothesis import strategies as st

UUID = "GPU-0a1b2c3d-0000-0000-0000-000000000001"
USUAL = {"power_limit": "350", "locked_clocks": "unlocked", "compute_mode": "default", "persistence": "on", "ecc": "on"}
H100 = Gpu(
    "0000:1a:00.0", UUID, "NVIDIA H100 PCIe", USUAL | {"mig_layout": "none"}, {}, (200, 350), "350", (210, 1755), 81559
)
CHOICES = {
    "power_limit": ["200", "300", "default"],
    "locked_clocks": ["1200-1410", "unlocked"],
    "compute_mode": ["default", "exclusive_process"],
    "persistence": ["on"],
    "ecc": ["on", "off"],
}
DECLARED = st.fixed_dictionaries(
    {}, optional={name: st.sampled_from(each).map(lambda one: {"all": one}) for name, each in CHOICES.items()}
)


@pytest.mark.parametrize(
    ("setting", "written", "read"),
    [
        ("power_limit", " 300 W", {"all": "300"}),
        ("power_limit", {"H100 PCIe": 300.0, "00000000:1A:00.0": None}, {"0000:1a:00.0": "", "h100 pcie": "300"}),
        ("locked_clocks", [1200, 1410], {"all": "1200-1410"}),
        ("compute_mode", "EXCLUSIVE_PROCESS", {"all": "exclusive_process"}),
        ("ecc", False, {"all": "off"}),
        ("mig_layout", ["1g.10gb", "3g.40gb"], {"all": "3g.40gb,1g.10gb"}),
    ],
)
def test_values_as_people_write_them(setting, written, read):
    assert rules.parse(setting, "x", written) == read


@given(
    st.sampled_from(rules.NAMES),
    st.recursive(
        st.text() | st.integers() | st.booleans(),
        lambda inner: st.dictionaries(st.text() | st.integers(), inner, max_size=2),
    ),
)
def test_anything_is_refused_or_read_into_what_reads_back_the_same(setting, written):
    try:
        read = rules.parse(setting, "x", written)
    except Refusal:
        return
    assert rules.parse(setting, "x", read) == read


def test_the_most_exact_selector_wins_and_a_tie_is_refused():
    values = {"all": "1", "h100": "2", "h100 pcie": "3", H100.address: "4", UUID: "5"}
    for key, value in reversed(list(values.items())):
        assert H100.declared({"power_limit": values}, "power_limit") == value
        del values[key]
    with pytest.raises(Refusal, match="different values"):
        H100.declared({"power_limit": {"h100": "2", "pcie": "3"}}, "power_limit")


@pytest.mark.parametrize(
    ("declared", "said"),
    [
        ({"power_limit": "700"}, "200 to 350 W"),
        ({"locked_clocks": "1200-1980"}, "210 to 1755 MHz"),
        ({"mig_layout": "4g.40gb,4g.40gb"}, "7 compute slices"),
        ({"power_limit": "300", "persistence": "off"}, "would forget"),
    ],
)
def test_what_a_gpu_cannot_have_is_named(declared, said):
    (problem,) = planning.problems({name: {"all": value} for name, value in declared.items()}, [H100])
    assert said in problem.evidence


def after(gpu, steps):
    return replace(gpu, values=gpu.values | {each.setting: each.value for each in steps})


@given(DECLARED, DECLARED, st.booleans())
def test_a_job_never_feels_a_change_and_nothing_undeclared_is_touched(old, new, is_idle):
    gpu = after(H100, planning.steps(old, [H100]))
    plan = planning.plan(Kept(old), new, [gpu], goes_back=False, is_idle=is_idle, is_new=False)
    assert all(each.is_harmless for each in plan.now)
    assert {each.setting for each in plan.now + plan.later} <= new.keys()
    assert planning.steps(new, [after(gpu, plan.now + plan.later)]) == []
    again = planning.plan(plan.kept, new, [after(gpu, plan.now)], goes_back=False, is_idle=is_idle, is_new=False)
    assert (again.kept, again.now, len(again.later)) == (plan.kept, [], len(plan.later))


def test_real_captures_give_ranges_that_hold_their_own_values(shared_data):
    reports = (smi_xml.parse(path.read_text(errors="replace")) for path in (shared_data / "nvidia-smi").rglob("*.xml"))
    found = [gpus.of_reading(each, {}) for report in reports if report for each in report.gpus]
    limited = [each for each in found if "power_limit" in each.values]
    assert len(limited) > 5
    assert all(each.watts[0] <= float(each.values["power_limit"]) <= each.watts[1] for each in limited)


def limit(watts):
    return PoolSettings({"power_limit": {"all": watts}})


def test_settings_and_a_driver_that_change_together_are_one_revision_that_is_stored_whole():
    offers = {"host": Offers({"open": ["570.172.08", "580.173.02"]})}
    pool = revisions.create("p", Spec("570"), offers, 0, limit("300"))
    pool = revisions.edit(pool, Spec("580"), offers, 0, limit("250"))
    assert (pool.active, pool.previous, pool.configuration.settings) == (2, 1, limit("250"))
    assert nodepool.from_json({"metadata": {"name": "p"}, "status": nodepool.to_json(pool)}) == pool
    back = revisions.roll_back(pool, None)
    assert revisions.edit(back, Spec("580"), offers, 0, limit("250")) == back
    moved = revisions.edit(back, Spec("580"), offers, 0, limit("200"))
    assert (moved.configuration.driver, moved.configuration.settings, moved.held) == ("570.172.08", limit("200"), True)


def test_new_settings_of_a_manual_pool_are_only_pending():
    offers, spec = {"host": Offers({"open": ["580.173.02"]})}, Spec("580", strategy="Manual")
    pool = revisions.edit(revisions.create("p", spec, offers, 0), spec, offers, 0, limit("250"))
    assert (pool.active, pool.pending) == (1, 2)
    assert revisions.edit(pool, spec, offers, 0).pending == 0


def test_a_host_that_joins_with_the_usual_settings_changes_nothing():
    usual, own = limit("300").common, limit("250").common
    pool = gathered({"a": usual, "b": usual, "c": own}, PoolSettings())
    assert (pool, gathered({"d": usual}, pool), gathered({"c": own}, pool)) == (PoolSettings(usual, {"c": own}),) * 3
