import contextlib
import json
import os

import pytest
import yaml
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.pools.manifests import Manifest, load
from builders import OVERSIZED
from hypothesis import given
from hypothesis import strategies as st

POOL = """\
apiVersion: baremetal.gpu/v1alpha1
kind: NodePool
metadata:
  name: training
spec:
  nodeConfigurationUpdateStrategy:
    type: Manual
  gpu:
    version: 595.80  # für Zürich
    moduleFlavour: open
    toolkitVersion: 1.19.1
"""
CLOUD_POOL = """\
apiVersion: compute.coreweave.com/v1alpha1
kind: NodePool
metadata: {name: rented}
spec: {targetNodes: 3, instanceType: big, computeClass: default, nodeLabels: {team: a}, gpu: {version: "570"}}
"""
KARPENTER = "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: spot}\nspec: {template: {}}\n"
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: job}\n"
OBJECT = yaml.load(POOL, yaml.BaseLoader)
FROM_KUBECTL = OBJECT | {
    "metadata": {"name": "training", "uid": "1", "annotations": {"note": "{{ 1 / 0 }}"}},
    "status": {"pendingNodeConfiguration": {"driver": "600.1"}},
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("manifests") / "pool.yml"


def read(file, content):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load([str(file)])


def refusal(*paths):
    with pytest.raises(Refusal) as caught:
        load([str(path) for path in paths])
    assert caught.value.finding.code == "invalid_setting"
    return str(caught.value)


SAME = {
    "plain": POOL,
    "bom": POOL.encode("utf-8-sig"),
    "utf-16": POOL.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": f"\ufeff{POOL}".encode("utf-16-be"),
    "spaces": POOL.replace("\n", "  \n").replace("595.80", '" R595.80 "').replace("kind:", "kind :"),
    "case": POOL.replace("Manual", "MANUAL").replace("open", "Open").replace("1.19", "v1.19"),
    "documents": f"---\n{POD}---\n# nothing\n---\n{KARPENTER}---\n{POOL}...\n---\n{POOL}",
    "json": json.dumps(OBJECT, indent="\t").replace('"595.80"', "595.80"),
    "kubectl": yaml.dump({"apiVersion": "v1", "kind": "List", "items": [FROM_KUBECTL]}),
    "merge": "status: &base {version: 570, moduleFlavour: open}\n" + POOL.replace("moduleFlavour: open", "<<: *base"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_pool_is_the_same_however_it_was_saved(file, form):
    expected = Manifest("training", str(file), "595.80", "open", "1.19.1", "Manual", [])
    assert read(file, SAME[form]) == {"training": expected}


def test_a_clouds_fields_are_named(file):
    cloud_only = ["spec.computeClass", "spec.instanceType", "spec.nodeLabels", "spec.targetNodes"]
    assert read(file, CLOUD_POOL) == {"rented": Manifest("rented", str(file), "570", "", "", "", cloud_only)}


@pytest.mark.parametrize("spec", ["", "spec:", "spec: {gpu: null}", "spec: {gpu: {version: ~, moduleFlavour: ''}}"])
def test_what_is_left_out_is_blank(file, spec):
    pools = read(file, POOL.partition("spec:")[0] + spec)
    assert pools == {"training": Manifest("training", str(file), "", "", "", "", [])}


BAD = {
    "twice": (POOL + "    version: 580\n", 'line 12: "version" appears twice'),
    "no separator": (POOL + CLOUD_POOL, "put --- between"),
    "spec": (POOL.replace("spec:", "sepc:"), "Did you mean spec?"),
    "gpu": (POOL.replace("  gpu:", "  GPU:"), "Did you mean gpu?"),
    "flavor": (POOL.replace("Flavour", "Flavor"), "Did you mean moduleFlavour?"),
    "type": (POOL.replace("type:", "typ:"), "Did you mean type?"),
    "indentation": (POOL.replace("    toolkitV", "  toolkitV"), "Check its indentation"),
    "strategy": (POOL.replace("Manual", "Never"), "Manual, OnSpecUpdate, Always"),
    "flavour": (POOL.replace("open", "closed"), "spec.gpu.moduleFlavour is 'closed'"),
    "version": (POOL.replace("595.80", "59"), "pool training: spec.gpu.version is '59'"),
    "versions": (POOL.replace("595.80", "[570, 580]"), "not one short value"),
    "toolkit": (POOL.replace("1.19.1", "1.17.0"), "1.18.0 or later"),
    "template": (POOL.replace("595.80", '"{{ 500 + 80 }}"'), "{{ 500 + 80 }}"),
    "bare template": (POOL.replace("595.80", "{{ version }}"), "not a template"),
    "flat strategy": (POOL.replace("\n    type:", ""), "Strategy is not a mapping"),
    "no name": (POOL.replace("name: training", "labels: {}"), "metadata.name is ''"),
    "name": (POOL.replace("training", "My Pool"), "metadata.name is 'My Pool'"),
    "kind": (CLOUD_POOL.replace("NodePool", "Nodepool"), 'kind "Nodepool"'),
    "api version": (POOL.replace("v1alpha1", "v2"), "baremetal.gpu/v2"),
    "group": (POOL.replace("baremetal", "baremetl"), "baremetl.gpu"),
    "no api version": (POOL.partition("\n")[2], 'apiVersion ""'),
    "disagreement": (f"{POOL}---\n{POOL.replace('595.80', '580')}", "the version '595.80'"),
    "empty": ("", "holds no NodePool"),
    "others only": (f"{POD}---\n{KARPENTER}", "holds no NodePool"),
    "syntax": (POOL.replace("  name", "\tname"), "line 4"),
    "latin-1": (POOL.encode("latin-1"), "Save it as UTF-8"),
    "large": (OVERSIZED["large"], "larger than 1 MiB"),
    "bomb": (OVERSIZED["bomb"], "aliases written out"),
    "loop": ("a: &a [*a]", "no complete anchor"),
    "merge": ("<<: text", "other than a mapping"),
    "deep": ("[" * 100 + "]" * 100, "nested more than"),
    "bottomless": (OVERSIZED["bottomless"], "nest"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(file, case):
    content, words = BAD[case]
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    said = refusal(file)
    assert str(file) in said
    assert words in said


def test_a_folder_gives_its_own_manifests(tmp_path):
    (tmp_path / "old").mkdir()
    files = {"a.yml": POOL, "b.YAML": CLOUD_POOL, "c.json": json.dumps(OBJECT), "pod.yaml": POD}
    for name, content in (files | dict.fromkeys(["README.md", "._a.yml", "old/a.yml"], "[")).items():
        (tmp_path / name).write_text(content)
    pools = load([str(tmp_path), str(tmp_path / "a.yml")])
    assert {name: os.path.basename(pool.source) for name, pool in pools.items()} == {
        "training": "a.yml",
        "rented": "b.YAML",
    }
    (tmp_path / "b.YAML").write_text("")
    assert "b.YAML holds no NodePool" in refusal(tmp_path)


def test_files_that_disagree_are_both_named(tmp_path):
    (tmp_path / "a.yml").write_text(POOL)
    (tmp_path / "b.yml").write_text(POOL.replace("Manual", "Always"))
    assert f"'Manual' in {tmp_path}/a.yml, and 'Always' in {tmp_path}/b.yml" in refusal(tmp_path)


def test_paths_that_give_no_manifest(tmp_path):
    assert "holds no NodePool" in refusal(tmp_path)
    assert "gone.yml cannot be read: No such file" in refusal(tmp_path / "gone.yml")
    os.mkfifo(tmp_path / "pipe.yml")
    assert "pipe.yml is not a plain file" in refusal(tmp_path)


def test_a_thousand_files_load_and_no_more(tmp_path, file):
    for number in range(1000):
        (tmp_path / f"{number}.yml").write_text(POOL.replace("training", f"pool-{number}"))
    assert len(load([str(tmp_path)])) == 1000
    assert "more than 1000 manifest files" in refusal(tmp_path, file)


@given(st.from_regex(r"[1-9][0-9]{2}(\.[0-9]{1,3}){0,2}", fullmatch=True), st.sampled_from(["{}", "'{}'", '"R{}"']))
def test_a_version_keeps_every_digit(file, version, form):
    assert read(file, POOL.replace("595.80", form.format(version)))["training"].version == version


@given(st.integers(0, len(POOL)), st.integers(0, 30), st.text("[]{}&*<:-!|>?'\"#%,~ \n\t\0aé") | st.text())
def test_a_damaged_file_loads_or_is_refused(file, start, length, damage):
    with contextlib.suppress(Refusal):
        pools = read(file, POOL[:start] + damage + POOL[start + length :])
        assert [pool.name for pool in pools.values()] == list(pools) != []
