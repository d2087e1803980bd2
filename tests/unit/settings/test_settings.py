import pytest
import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import VARIABLES, Settings
from ansible_collections.baremetal.gpu.tools import generate_docs
from hypothesis import given
from hypothesis import strategies as st


def read(name, value):
    return Settings({name: value}, Templar(DataLoader()))[name]


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("nvidia_driver_version", 580, "580"),
        ("nvidia_driver_version", " r580\r", "580"),
        ("nvidia_driver_version", "R595.80", "595.80"),
        ("nvidia_driver_version", "3:580.65.06-1.el10", "580.65.06-1.el10"),
        ("nvidia_driver_version", None, ""),
        ("nvidia_driver_reboot", "False", False),
        ("nvidia_driver_reboot", "", True),
        ("nvidia_driver_module_flavour", "Open", "open"),
        ("nvidia_driver_key_fingerprint", "0x" + "ab12 " * 10, "AB12" * 10),
        ("nvidia_toolkit_version", "v1.19.1", "1.19.1"),
        ("gpu_operator_version", "26.3.3", "v26.3.3"),
        ("gpu_health_timeout", " 30 ", 30),
        ("gpu_maintenance_mode", "Drain\r", "drain"),
        ("gpu_maintenance_reason", " Lüfter\r\n getauscht ", "Lüfter getauscht"),
        ("gpu_maintenance_reason", "ژ\u200cژ 👩\u200d🔧", "ژ\u200cژ 👩\u200d🔧"),
        ("gpu_maintenance_wait", "0", 0),
        ("gpu_maintenance_wait", 0, 0),
        ("gpu_maintenance_windows", "Sat,Sun; 22:00-04:00", ["sat,sun", "22:00-04:00"]),
        ("gpu_node_pool_update_strategy", "onspecupdate", "OnSpecUpdate"),
        ("gpu_node_pool_promote", "yes", True),
        ("gpu_operator_chart", "./chart\r\n", "./chart"),
        ("gpu_maintenance_interruptible", "tier=batch,team in (a, b)", ["tier=batch,team in (a, b)"]),
        ("gpu_maintenance_interruptible", "tier=batch\r\n\r\n spot\xa0\r\n", ["tier=batch", "spot"]),
        ("gpu_maintenance_interruptible", ["", None, "spot", " "], ["spot"]),
        ("gpu_maintenance_interruptible", "# Ours\n- a=b,c=d\n- '!keep'\n", ["a=b,c=d", "!keep"]),
        ("gpu_maintenance_interruptible", '["a=b,c=d", "spot"]', ["a=b,c=d", "spot"]),
        (
            "gpu_maintenance_excused",
            "nvitop, dcgm.service,\nmon@0.service",
            ["nvitop", "dcgm.service", "mon@0.service"],
        ),
        ("gpu_maintenance_excused", "['nvitop', 'Web Content']", ["nvitop", "Web Content"]),
        ("gpu_maintenance_excused", "[nvitop, nvtop]", ["nvitop", "nvtop"]),
        ("gpu_maintenance_excused", "[]", []),
        ("gpu_node_pool_manifests", ["/pools", ""], ["/pools"]),
        ("nvidia_driver_excluded_gpus", ["", None], []),
        (
            "nvidia_driver_excluded_gpus",
            "0A1B2C3D-0000-0000-0000-000000000001",
            ["GPU-0a1b2c3d-0000-0000-0000-000000000001"],
        ),
    ],
)
def test_values_as_people_write_them(name, written, meant):
    assert read(name, written) == meant


@pytest.mark.parametrize(
    ("name", "written", "words"),
    [
        ("nvidia_driver_version", 595.8, "R595.80"),
        ("nvidia_driver_version", "580; reboot", "Write a branch"),
        ("nvidia_driver_version", True, "Write a branch"),
        ("nvidia_driver_reboot", "maybe", "true or false"),
        ("nvidia_driver_repository", "https://m.example.com/a\nTrusted: yes", "URL"),
        ("nvidia_toolkit_version", "1.17.8", "1.18.0 or later"),
        ("gpu_operator_chart", "--post-renderer=x", "dash"),
        ("gpu_operator_chart", " --post-renderer=x", "dash"),
        ("gpu_maintenance_interruptible", "[a=b,c=d]", "label selector"),
        ("gpu_maintenance_excused", [{"unit": "a"}], "one line of text"),
        ("gpu_health_timeout", 0, "1 or more"),
        ("gpu_maintenance_max_unavailable", "0%", "1 or more"),
        ("gpu_maintenance_windows", [1320], "22:00-04:00"),
        ("gpu_maintenance_timezone", "Mars/Olympus", "time zone"),
        ("gpu_maintenance_reason", "x" * 501, "at most 500"),
        ("gpu_maintenance_reason", "\x1b[2Jfan", "plain text"),
        ("gpu_maintenance_interruptible", "tier: spot", "label selector"),
        ("gpu_maintenance_check_tasks", "/no/such.yml", "there is none"),
        ("nvidia_driver_excluded_gpus", ["0000:07:00.0"], "UUID"),
    ],
)
def test_bad_values_name_the_variable_and_the_cure(name, written, words):
    with pytest.raises(Refusal, match=name) as refusal:
        read(name, written)
    assert words in str(refusal.value)


def test_credentials_in_a_url_are_not_repeated():
    with pytest.raises(Refusal) as refusal:
        read("nvidia_driver_repository", "https://me:s3cret@mirror.example.com/")
    assert "s3cret" not in str(refusal.value)


@given(st.sampled_from(list(VARIABLES)), st.text() | st.integers() | st.floats() | st.booleans() | st.lists(st.text()))
def test_any_value_is_refused_or_read_into_a_form_that_reads_the_same_again(name, value):
    try:
        parsed = VARIABLES[name].parse(name, value)
    except Refusal:
        return
    assert parsed in ("", "v") or VARIABLES[name].parse(name, parsed) == parsed


def default_of(option):
    return option.get("default", None if option["type"] == "raw" else "")


def test_the_table_the_argument_specs_and_the_defaults_agree():
    documented = {}
    for role, spec in generate_docs.role_specs().items():
        options = {name: default_of(option) for name, option in spec["options"].items()}
        defaults = yaml.safe_load((generate_docs.ROOT / "roles" / role / "defaults/main.yml").read_text())
        assert defaults == {
            name: value for name, value in options.items() if name.startswith(role) and value is not None
        }
        assert all(documented.setdefault(name, value) == value for name, value in options.items())
    assert documented == {name: variable.default for name, variable in VARIABLES.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_values_file_however_it_was_saved(tmp_path, encoding):
    text = "mig: {strategy: none}\r\ndcgm:\r\n  enabled: False  \r\n---\r\n"
    text += "dcgm: {version: 4.20, port: 5555, note: '{{ é }}'}\r\n---\r\n"
    (tmp_path / "values.yml").write_bytes(text.encode(encoding))
    assert read("gpu_operator_values", f"{tmp_path}/values.yml") == {
        "mig": {"strategy": "none"},
        "dcgm": {"enabled": False, "version": "4.20", "port": 5555, "note": "{{ é }}"},
    }


def test_text_that_is_no_values_file_is_not_repeated():
    with pytest.raises(Refusal, match="gpu_operator_values") as refusal:
        read("gpu_operator_values", "password=s3cret")
    assert "s3cret" not in str(refusal.value)
