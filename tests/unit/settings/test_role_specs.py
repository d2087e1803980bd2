"""Ansible checks a role's argument spec before our parsers see a value, so it must refuse nothing that they read."""

import re
from contextlib import suppress
from datetime import date

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import VARIABLES, Settings
from ansible_collections.baremetal.gpu.tools.generate_docs import ROOT, role_specs
from hypothesis import given, settings
from hypothesis import strategies as st

SPECS = role_specs()
OPTIONS = {name: option for spec in SPECS.values() for name, option in spec["options"].items()}
UUID = "GPU-0a1b2c3d-0000-0000-0000-000000000001"
WAIVER = {"code": "inforom_corrupt", "reason": "known"}
WRITTEN = [
    *(None, "", " ", "\r\n", True, False, "yes", " Off\r", "1", 0, 1, 580, 1.5, " 030 ", "5%", date(2026, 1, 1)),
    *("text", "a=b,c=d", "a\nb", "[]", '["a", "b"]', "/a/$HOME", "~/a", __file__, "https://mirror.example.com"),
    *("R595.80", "v1.19.1", "Sat,Sun; 22:00-04:00", "Video, opencl", "kubelet,Slurm", "6.8.0-60-generic", "ab12" * 10),
    *([], ["", None], ["a", 1], ["Video"], ["Sat"], UUID, [UUID], [WAIVER], {}, {"a": 1}),
    # With jinja2_native, ansible-core 2.18 hands on the tuple of "{{ 'a', 'b' }}".
    *((), ("a", "b"), (WAIVER,)),
]


def is_read(name, value):
    with suppress(Refusal):
        Settings({name: value}, None)[name]
        return True
    return False


def complaints(name, value):
    return ArgumentSpecValidator({name: OPTIONS[name]}).validate({name: value}).error_messages


def values_in(text):
    return re.findall(r"\bV\(([^)]*)\)", text)


def test_ansible_accepts_values_as_people_write_them():
    refused = []
    for name, option in OPTIONS.items():
        named = values_in(" ".join(option["description"]))
        values = [*WRITTEN, *named, *(f" {each.swapcase()}\r" for each in named)]
        refused += [(name, value) for value in values if is_read(name, value) and complaints(name, value)]
    assert refused == []


SCALARS = st.text() | st.integers() | st.floats() | st.booleans() | st.dates() | st.binary() | st.sampled_from(WRITTEN)


@settings(max_examples=60)
@given(SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.text(), SCALARS, max_size=3))
def test_ansible_accepts_whatever_the_parsers_read(value):
    assert [name for name in OPTIONS if is_read(name, value) and complaints(name, value)] == []


def test_a_typed_option_has_no_default_for_which_core_2_18_would_refuse_null():
    assert [name for name, option in OPTIONS.items() if option["type"] != "raw" and "default" in option] == []


def test_a_raw_option_says_its_type_in_words():
    kinds = ("A boolean", "An integer", "A list", "A mapping", "A string", "One of")
    raw = {name: option["description"] for name, option in OPTIONS.items() if option["type"] == "raw"}
    assert [name for name, lines in raw.items() if not any(line.startswith(kinds) for line in lines[1:])] == []


def test_the_choices_in_words_are_those_that_the_parser_offers():
    offered, described = {}, {}
    for name, option in OPTIONS.items():
        try:
            VARIABLES[name].parse(name, "no-such-choice")
        except Refusal as refusal:
            if found := re.fullmatch(r"(?:Write one of:|Choose from) (.*)\.", refusal.finding.remedy):
                offered[name] = set(found[1].split(", "))
        for line in option["description"]:
            if line.startswith(("One of", "A list of any of")):
                described[name] = set(values_in(line))
    assert "gpu_maintenance_mode" in offered
    assert described == offered


@pytest.mark.parametrize(
    "name", [name for name in OPTIONS if name.endswith(("_password", "_proxy", "_repository", "_url", "_values"))]
)
def test_no_complaint_of_ansible_can_quote_a_secret(name):
    for value in ("s3 cret", "{s3cret", "https://me:s3cret@example.com", ["s3cret"], {"token": "s3cret"}, 53):
        assert complaints(name, value) == []


def test_roles_describe_a_shared_variable_alike():
    assert all(option == OPTIONS[name] for spec in SPECS.values() for name, option in spec["options"].items())


@pytest.mark.parametrize("role", SPECS)
def test_the_example_in_a_readme_uses_its_role_and_sets_what_the_role_reads(role):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "roles" / role / "README.md").read_text(), re.DOTALL)[1]
    [play] = yaml.safe_load(example)
    assert play["roles"] == [f"baremetal.gpu.{role}"]
    assert play["vars"].keys() <= SPECS[role]["options"].keys()
    assert all(is_read(name, value) for name, value in play["vars"].items())
