import re

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.spelling import EQUIVALENTS, PREFIXES, check
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import VARIABLES
from hypothesis import assume, given
from hypothesis import strategies as st

DEEPOPS = [
    *(
        f"gpu_operator_{each}"
        for each in """chart_name chart_version default_runtime driver_registry driver_version enable_dcgm enable_driver
        enable_migmanager enable_toolkit grid_config_dir helm_repo namespace nvaie_chart_name nvaie_enable
        nvaie_helm_repo nvaie_nls_enabled nvaie_nls_token preinstalled_nvidia_software registry_email registry_password
        registry_username release_name""".split()
    ),
    "nvidia_driver_force_install",
    "nvidia_driver_ubuntu_use_open_kernel_modules",
]
KUBESPRAY = [
    f"nvidia_driver_{each}"
    for each in """download_url_default install_centos_container install_container install_supported
    install_ubuntu_container version""".split()
]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("nvidia_driver_verison", "nvidia_driver_version"),
        ("nvidia_driver_Version", "nvidia_driver_version"),
        ("NVIDIA_DRIVER_VERSION", "nvidia_driver_version"),
        ("nvidia-driver-version", "nvidia_driver_version"),
        ("nvidia_driver_module_flavor", "nvidia_driver_module_flavour"),
        ("nvidia_driver_modul_flavor", "nvidia_driver_module_flavour"),
        ("nvidia_toolkit_versions", "nvidia_toolkit_version"),
        ("baremetal_gpu_kube_config", "baremetal_gpu_kubeconfig"),
        ("gpu_operator_enable", "gpu_operator_enabled"),
        ("gpu_health_fail-on", "gpu_health_fail_on"),
    ],
)
def test_a_near_miss_gets_a_suggestion(written, meant):
    (found,) = check([written], VARIABLES)
    assert (found.code, found.remedy, found.fatal) == ("variable_misspelt", f"Did you mean {meant}?", False)
    assert written in found.evidence


def test_our_variables_and_other_roles_are_left_alone():
    registered = [f"baremetal_gpu_{each}" for each in "host fleet summary round pools peers check result".split()]
    unrelated = ["nvidia_driver_", "nvidia_driver_rebooted", "gpu_operator_user", "driver_verison", 7]
    known = [*VARIABLES, "baremetal_gpu_hosts", "baremetal_gpu_pool"]
    assert check([*VARIABLES, *DEEPOPS, *KUBESPRAY, *registered, *unrelated], known) == []


def test_nvidias_variables_get_their_equivalent_where_ignoring_them_matters():
    found = {each.evidence.split()[0]: each for each in check(EQUIVALENTS, VARIABLES)}
    assert {f"nvidia_driver_{each}" for each in ("branch", "package_version", "skip_reboot", "module_params")} < {
        *found
    }
    assert "nvidia_driver_module_file" not in found
    for name, each in found.items():
        assert (each.code, each.remedy, each.fatal) == ("variable_ignored", EQUIVALENTS[name], False)


def test_the_equivalents_exist_and_every_variable_has_a_checked_prefix():
    assert set(re.findall(r"nvidia_\w+", " ".join(EQUIVALENTS.values()))) < VARIABLES.keys()
    assert [name for name in VARIABLES if not name.startswith(PREFIXES)] == []


@given(st.sampled_from(sorted(VARIABLES)), st.data())
def test_any_one_slip_after_the_prefix_is_caught(name, data):
    at = data.draw(st.integers(len(next(filter(name.startswith, PREFIXES))), len(name) - 2))
    first, second = name[at : at + 2]
    slip = data.draw(st.sampled_from([second, second + first, f"q{second}", f"{first}q{second}"]))
    written = name[:at] + slip + name[at + 2 :]
    assume(written not in VARIABLES)
    assert [each.remedy for each in check([written], VARIABLES)] == [f"Did you mean {name}?"]


def test_many_names_and_long_ones_are_left_alone():
    names = [*(f"other_role_{number}" for number in range(5000)), *DEEPOPS, "gpu_health_" + "x" * 10_000]
    assert check(names, VARIABLES) == []
