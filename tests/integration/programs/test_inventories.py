"""One inventory, saved in many ways and read by Ansible itself."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.basics import inventory_files
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import Settings
from hypothesis import given
from hypothesis import strategies as st
from lab.shell import CHECKOUT

INI = """\
[gpu_nodes]
HOST
[rack]
HOST  nvidia_driver_version=R580 nvidia_driver_reboot=no gpu_maintenance_reason="Lüfter 3"
"""
YAML = """\
---
gpu_nodes:
  hosts:
    HOST:
      nvidia_driver_version: 580
      nvidia_driver_reboot: "False"
      gpu_maintenance_reason: Lüfter 3
"""
SPLIT = "# Hosts\n---\ngpu_nodes: {hosts: {HOST: {nvidia_driver_version: 570}}}\n" + YAML + "---\n"
SAVED = {
    "plain.ini": (INI, "utf-8"),
    "marked.ini": (INI, "utf-8-sig"),
    "commented": (f"# Hosts\n{INI}", "utf-8-sig"),
    "wide_ini.ini": (INI, "utf-16"),
    "usual.yml": (YAML, "utf-8"),
    "headed.yml": (f"# Hosts\n{YAML}", "utf-8"),
    "bare": (YAML, "utf-8-sig"),
    "wide_yaml.yml": (YAML, "utf-16"),
    "split.yaml": (SPLIT, "utf-8-sig"),
    "two.yml": (SPLIT, "utf-8"),
}


def ansible(program, *arguments, cwd):
    environment = {"ANSIBLE_COLLECTIONS_PATH": f"{CHECKOUT}/collections", "LC_ALL": "C.UTF-8"}
    command = [Path(sys.executable).with_name(program), *arguments]
    return subprocess.run(command, cwd=cwd, env=environment, input="", capture_output=True, text=True, check=False)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "inventory").mkdir()
    for name, (text, encoding) in SAVED.items():
        (folder / name).write_bytes(text.replace("HOST", Path(name).stem).replace("\n", " \r\n").encode(encoding))
    return folder


def test_every_form_gives_the_same_hosts_and_settings(folder):
    done = ansible("ansible-inventory", *(f"--inventory={folder / name}" for name in SAVED), "--list", cwd=CHECKOUT)
    listed = json.loads(done.stdout)
    assert (done.stderr, listed["gpu_nodes"]["hosts"]) == ("", [Path(name).stem for name in SAVED])
    names = ("nvidia_driver_version", "nvidia_driver_reboot", "gpu_maintenance_reason")
    read = {tuple(Settings(each, None)[name] for name in names) for each in listed["_meta"]["hostvars"].values()}
    assert (read, "ungrouped" in listed) == ({("580", False, "Lüfter 3")}, False)


def test_without_the_plugin_a_misread_file_is_named(folder, tmp_path):
    done = ansible("ansible-playbook", f"--inventory={folder}", "--list-hosts", "baremetal.gpu.plan", cwd=tmp_path)
    assert done.returncode != 0
    assert "/commented starts with a byte-order mark" in " ".join(done.stderr.split())


def test_only_what_ansible_cannot_read_is_touched(folder):
    (folder / "group_vars").mkdir()
    (folder / "group_vars/all.yml").write_text(SPLIT)
    mended = [path.name for path in inventory_files.among([str(folder), "a," * 5000]) if inventory_files.mend(path)]
    assert mended == ["commented", "marked.ini", "split.yaml", "two.yml", "wide_ini.ini", "wide_yaml.yml"]


@given(st.text(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_text_is_left_alone_or_handed_on_without_its_mark(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "hosts"
    path.write_bytes(f"#\n{text}".encode(encoding))
    mended = inventory_files.mend(path)
    assert mended is None or all(each.strip() in f"#\n{text}" for each in mended.documents)
