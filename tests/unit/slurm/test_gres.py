"""The host's GPUs in Slurm's terms."""

from collections import Counter
from pathlib import Path

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.health import smi_xml
from ansible_collections.baremetal.gpu.plugins.module_utils.slurm import gpus, gres, gres_file
from ansible_collections.baremetal.gpu.plugins.module_utils.slurm import node as slurm
from ansible_collections.baremetal.gpu.plugins.module_utils.slurm.gres import Device
from hypothesis import given
from hypothesis import strategies as st

A100, SMALL, LARGE = "nvidia_a100-sxm4-40gb", "nvidia_a100_1g.5gb", "nvidia_a100_3g.20gb"
MIXED = [Device(LARGE, 0, (12, 13)), Device(SMALL, 0, (66, 67)), Device(A100, 1)]
LISTING = """\
GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-0)
  MIG 3g.20gb     Device  0: (UUID: MIG-a)
  MIG 1g.5gb      Device  1: (UUID: MIG-b)
GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-1)
"""
MINORS = "config 1\ngpu0/gi1/access 12\ngpu0/gi1/ci0/access 13\ngpu0/gi7/access 66\ngpu0/gi7/ci0/access 67\n"


def gpu(bus, minor, instances=None):
    listed = "".join(
        f"<mig_device><index>{index}</index><gpu_instance_id>{each}</gpu_instance_id>"
        "<compute_instance_id>0</compute_instance_id></mig_device>"
        for index, each in enumerate(instances or [])
    )
    mode = "Disabled" if instances is None else "Enabled"
    return (
        f'<gpu id="00000000:{bus}:00.0"><product_name>NVIDIA A100-SXM4-40GB</product_name><uuid>GPU-{minor}</uuid>'
        f"<minor_number>{minor}</minor_number><mig_mode><current_mig>{mode}</current_mig></mig_mode>"
        f"<mig_devices>{listed}</mig_devices></gpu>"
    )


def readings(*each):
    return smi_xml.parse(f"<nvidia_smi_log>{''.join(each)}</nvidia_smi_log>").gpus


def test_files_follow_the_bus_and_not_the_minor_numbers():
    found = gres.devices(readings(gpu("87", 0), gpu("07", 2), gpu("0F", 3), gpu("90", 1)))
    assert gres.lines("n1", found) == gres.Lines(
        "n1",
        f"gpu:{A100}:4",
        [f"NodeName=n1 AutoDetect=off Name=gpu Type={A100} File=/dev/nvidia{each}" for each in ("[2-3]", "[0-1]")],
    )


def test_a_real_h200_is_named_as_slurm_would_name_it():
    capture = Path(__file__).parents[1] / "health/captures/h200-580.178.04/query.xml"
    assert gres.lines("n1", gres.devices(smi_xml.parse(capture.read_text()).gpus)).gres == "gpu:nvidia_h200:1"


def test_mig_instances_are_devices_with_their_capabilities():
    assert gres.devices(readings(gpu("07", 0, [1, 7]), gpu("0F", 1), gpu("47", 2, [])), LISTING, MINORS) == MIXED
    lines = gres.lines("n1", MIXED)
    assert lines.gres == f"gpu:{LARGE}:1,gpu:{SMALL}:1,gpu:{A100}:1"
    files = "/dev/nvidia0,/dev/nvidia-caps/nvidia-cap12,/dev/nvidia-caps/nvidia-cap13"
    assert lines.gres_conf[0] == f"NodeName=n1 AutoDetect=off Name=gpu Type={LARGE} MultipleFiles={files}"


def test_an_instance_that_the_driver_does_not_describe_is_not_guessed():
    with pytest.raises(Refusal, match="MIG device 0"):
        gres.devices(readings(gpu("07", 0, [1])), LISTING, "")


def test_nvml_finds_the_instances_unless_it_would_not_know_the_sites_types():
    assert gres.lines("n1", MIXED, has_nvml=True).gres_conf == ["NodeName=n1 AutoDetect=nvml"]
    assert len(gres.lines("n1", MIXED, "gpu:slice:2,gpu:a100:1", has_nvml=True).gres_conf) == 3


@pytest.mark.parametrize(
    ("configured", "types"),
    [
        ("gpu:3", ["", "", ""]),
        ("gpu:a100:1(S:0,1),gpu:3g.20gb:1(S:0),gpu:1g.5gb,shard:8", ["3g.20gb", "1g.5gb", "a100"]),
        ("gpu:A100:1,gpu:slice:no_consume:2", ["slice", "slice", "A100"]),
        ("gpu:a100:1,gpu:3g.20gb:2", None),
        ("gpu:a100:2", None),
        ("", None),
    ],
)
def test_the_sites_types_stay_wherever_they_fit(configured, types):
    assert gres.site_types(gres.parse(configured)[0], MIXED) == types


def test_other_resources_stay_in_the_advice():
    assert gres.lines("n1", [Device(A100, 0)], "gpu:4(S:0-1),shard:8(S:0)").gres == f"gpu:{A100}:1,shard:8"


DEVICES = st.lists(st.sampled_from([*MIXED, Device("tesla_t4", 2), Device("nvidia_a10", 3)]), min_size=1, max_size=9)


@given(DEVICES, st.text("gpu:,(S0-9)a1", max_size=20))
def test_following_the_advice_ends_the_mismatch_and_changes_no_line(found, configured):
    advice = gres.lines("n1", found, configured)
    assert not list(gpus.mismatch(slurm.SlurmNode("n1", ["IDLE"], gres=advice.gres), found, advice))
    assert gres.parse(gres.lines("n1", found, advice.gres).gres)[0] == gres.parse(advice.gres)[0]


@given(DEVICES)
def test_each_device_gets_its_own_name_back(found):
    names = [each.type for each in found]
    assert gres.site_types(Counter(names), found) == names


@pytest.mark.parametrize(
    ("plugin", "text", "controllers", "is_confined"),
    [
        ("task/cgroup,task/affinity", "constraindevices = yes\n", "no", True),
        ("task/affinity", "ConstrainDevices=yes\n", "yes", False),
        ("task/cgroup", "ConstrainCores=yes # ConstrainDevices=yes\n", "yes", False),
        ("task/cgroup", "Include /etc/site.conf\n", "yes", True),
    ],
)
def test_confinement_needs_the_plugin_and_the_nodes_own_setting(plugin, text, controllers, is_confined):
    assert is_confined != bool(list(gpus.unconfined({"TaskPlugin": plugin, "ConstrainDevices": controllers}, text)))


@given(st.text("a#\n\\1 ", max_size=20))
def test_the_block_comes_and_goes_without_a_trace(text):
    written = gres_file.with_block(gres_file.with_block(text, ["old"]), ["new \\1"])
    assert ("old" in written, "new \\1\n" in written, gres_file.with_block(written, [])) == (False, True, text)
