"""The hosts' reader of dumps, and the spellings of a key."""

import subprocess
import tomllib

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.containerd import config_tree, dumps, handlers, loading
from ansible_collections.baremetal.gpu.plugins.plugin_utils.containerd.schema import flatten
from hypothesis import given
from hypothesis import strategies as st
from lab import containerd

WORDS = st.text('ab."\\ =[]#é', min_size=1)


def agree(text):
    read = dict(flatten(dumps.parse(text)))
    plain = {
        key: value
        for key, value in flatten(tomllib.loads(text))
        if isinstance(value, (str, int)) or (isinstance(value, list) and all(isinstance(each, str) for each in value))
    }
    return plain and plain.items() <= read.items()


@pytest.mark.parametrize("name", containerd.release_names())
def test_a_releases_defaults_are_read_as_toml_and_load(name):
    text = subprocess.check_output([containerd.executable(name), "config", "default"], text=True)
    assert agree(text)
    assert loading.obstacle(dumps.parse(text)) == ""


def test_real_dumps(shared_data):
    texts = [path.read_text() for path in (shared_data / "containerd/dumps").rglob("*.toml")]
    assert texts
    assert all(agree(text) and not loading.obstacle(dumps.parse(text)) for text in texts)


@given(table=WORDS, key=WORDS, values=st.lists(WORDS, min_size=1))
def test_awkward_strings(table, key, values):
    def quoted(text):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    array = ", ".join(map(quoted, values))
    assert agree(f"[plugins.{quoted(table)}]\n  {quoted(key)} = [{array}]\n  literal = '{values[0]}'\n")


@pytest.mark.parametrize(
    ("options", "on_1", "on_2"),
    [
        ({"systemdCgroup": True}, True, True),
        ({"Systemdcgroup": True}, None, True),
        ({"systemdCgroup": True, "SystemdCgroup": False}, None, True),
        ({"SystemdCgroup": False, "SYSTEMDCGROUP": True}, None, None),
    ],
)
def test_which_spelling_of_an_option_counts(options, on_1, on_2):
    found = [handlers.settings({"options": options}, major).get(handlers.SYSTEMD_CGROUP) for major in (1, 2)]
    assert found == [on_1, on_2]


def test_which_imports_count():
    text = 'imports = ["a"]\nImports = ["b"]\n'
    assert [config_tree.imports(text, major) for major in (1, 2)] == [["a"], ["b"]]
