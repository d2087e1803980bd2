"""Whatever a variable or a values file holds, the answer is a value or a short refusal without secrets."""

import datetime
from functools import reduce

import pytest
from ansible import template
from ansible.parsing.dataloader import DataLoader
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import versions
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal, quote
from ansible_collections.baremetal.gpu.plugins.module_utils.packages import options
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import VARIABLES, Settings
from hypothesis import given, settings
from hypothesis import strategies as st

LONGEST_MESSAGE = 1200
ENDLESS = []
ENDLESS.append(ENDLESS)
HOSTILE = {
    "huge": "x" * 5_000_000,
    "long": "x" * 60_000,
    "escapes": "\U000e0001" * 4000,
    "zeros": "0" * 5000 + "1",
    "digits": "1.19." + "9" * 5000,
    "number": 10**5000,
    "deep_list": reduce(lambda inner, _: [inner], range(3000), []),
    "deep_mapping": reduce(lambda inner, _: {"a": inner}, range(3000), {}),
    "deep_text": "[" * 3000,
    "bomb": {"a": reduce(lambda inner, _: [inner] * 10, range(12), ["x"])},
    "text_bomb": {"a": ["x" * 500_000] * 20_000},
    "endless": ENDLESS,
    "odd_keys": {datetime.date(2026, 1, 1): 1, (1, 2): 2, None: 3},
    "long_key": {" x" * 30_000: " y" * 30_000},
    "long_code": [{"code": "x" * 60_000}],
    "long_gpu": [{"code": "no_gpu", "reason": "r", "gpu": "x" * 60_000}],
    "nul": "~\0",
    "surrogate": "~\ud800",
}
BAD_URLS = [
    "gpu:s3cret@mirror/cuda",
    "https://gpu:s3cret/x@mirror/cuda",
    "https://gpu:1/s3cret@mirror/cuda",
    "https://corp/gpu:s3cret@mirror/cuda",
    "https://gpu:s3cret?@mirror/cuda",
    "https://gpu:s3cret#@mirror/cuda",
    "https:/gpu:s3cret@mirror/cuda",
    "htps://gpu:s3cret @mirror/cuda",
    f"https://gpu:s3cret{'x' * 300} @mirror/cuda",
]


def refusal_of(name, value):
    try:
        VARIABLES[name].parse(name, value)
    except Refusal as refusal:
        return str(refusal)
    return ""


def read(name, value):
    return Settings({name: value}, template.Templar(DataLoader()))[name]


@pytest.mark.parametrize("case", HOSTILE)
def test_a_hostile_value_gets_a_short_refusal_at_most(case):
    # The walk that finds a bomb is the same for every variable.
    names = ["gpu_operator_values", "nvidia_driver_version"] if "bomb" in case else VARIABLES
    assert [name for name in names if len(refusal_of(name, HOSTILE[case])) > LONGEST_MESSAGE] == []


@pytest.mark.parametrize("case", ["deep_mapping", "bomb", "endless"])
def test_ansible_is_not_asked_to_evaluate_a_hostile_value(case):
    with pytest.raises(Refusal, match="gpu_operator_values"):
        read("gpu_operator_values", HOSTILE[case])


SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.dates(),
    st.binary(),
    st.text(st.characters()),
    st.text("~/:@[]'\"{}#%.,-019az \n\0\xa0"),
    st.builds(str.__mul__, st.text("0 1.,a(", max_size=3), st.integers(0, 6000)),
)
KEYS = SCALARS | st.sampled_from(["code", "reason", "gpu", "host"])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=6))
def test_any_value_gets_a_short_refusal_at_most(value):
    assert [name for name in VARIABLES if len(refusal_of(name, value)) > LONGEST_MESSAGE] == []


@pytest.mark.parametrize("url", BAD_URLS)
def test_no_variable_repeats_the_password_in_a_malformed_url(url):
    for value in (url, [url], {"a b": url}, [{"code": url}]):
        assert [name for name in VARIABLES if "s3cret" in refusal_of(name, value)] == []


@pytest.mark.parametrize("url", BAD_URLS)
@pytest.mark.parametrize("option", ["repository", "key_url", "proxy"])
def test_a_module_refuses_a_malformed_url_without_repeating_it(option, url):
    with pytest.raises(Refusal, match=option) as refusal:
        options.Mirror.from_options({option: url})
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url", ["https://m.example.com:8443/feed@Release", "http://[fd00::1]:81/cuda", "oci://r:5000/c:1@sha256:ab"]
)
def test_an_at_sign_or_a_port_alone_is_no_password(url):
    assert options.url("repository", url) == url
    assert quote(url) == f'"{url}"'


def test_quoted_output_loses_the_credentials_in_its_urls():
    said = "GET https://gpu:s3cret@m/x via http://gpu:s3/cret@proxy:3128 failed"
    assert quote(said) == '"GET https://***@m/x via http://***@proxy:3128 failed"'


def test_a_password_that_reads_as_a_template_is_not_repeated():
    trusted = getattr(template, "trust_as_template", str)("{{ s3cret }}")  # From ansible-core 2.19.
    with pytest.raises(Refusal, match="nvidia_driver_password cannot be evaluated") as refusal:
        read("nvidia_driver_password", trusted)
    assert "s3cret" not in str(refusal.value)


def test_a_module_cuts_a_long_version():
    with pytest.raises(Refusal) as refusal:
        versions.three_part_version("version", HOSTILE["digits"], "1.19.1")
    assert len(str(refusal.value)) < LONGEST_MESSAGE


def test_a_date_as_a_key_is_text():
    assert read("gpu_operator_values", {"a": {datetime.date(2026, 1, 1): 1, 2: 2}}) == {"a": {"2026-01-01": 1, "2": 2}}


def values_in(folder, text):
    (folder / "values.yml").write_text(text)
    return read("gpu_operator_values", f"{folder}/values.yml")


BAD_FILES = {
    "text_bomb": (f"a: &a {'x' * 500_000}\nb: [{'*a,' * 20_000}]", "line 2: with aliases written out"),
    "chain": ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(900)), "nested more than"),
    "vault": ("a: 1\nb: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  3031\n", "line 2: .*!vault"),
    "vaulted_file": ("$ANSIBLE_VAULT;1.1;AES256\n3031\n", "is encrypted"),
    "unknown_tag": ("a: !reference [b, c]", "line 1: .*!reference"),
    "tagged_key": ("!env A: b", "line 1: .*!env"),
    "wrong_tag": ("a: !!int many", "line 1: .*does not fit its tag"),
    "after_a_colon": ("mig:\n  strategy:\xa0none\n", "line 2: .*U\\+00A0"),
    "in_braces": ("mig: {strategy:\xa0none}\n", "line 1: .*U\\+00A0"),
    "after_a_dash": ("args:\n  -\u202fx\n", "line 2: .*U\\+202F"),
    "as_indent": ("mig:\n\xa0\xa0strategy: none\n", "line 2: .*U\\+00A0"),
    "before_a_comment": ("a: 1\xa0# one\n", "line 1: .*U\\+00A0"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_values_file_that_would_be_misread_is_refused(tmp_path, case):
    text, words = BAD_FILES[case]
    with pytest.raises(Refusal, match=words):
        values_in(tmp_path, text)


def test_standard_tags_and_harmless_spaces_are_read_as_meant(tmp_path):
    text = "a: !!str 123\nb: !!int '4'\nc: ! true\nd: !!str\ne: !unsafe '{{ x }}'\nf: !!map {g: !!null ''}\n"
    text += "h: true\xa0\ni: 'a:\xa0b'\nj: 10\xa0GB\n"
    assert values_in(tmp_path, text) == {
        "a": "123",
        "b": 4,
        "c": "true",
        "d": "",
        "e": "{{ x }}",
        "f": {"g": None},
        "h": True,
        "i": "a:\xa0b",
        "j": "10\xa0GB",
    }
