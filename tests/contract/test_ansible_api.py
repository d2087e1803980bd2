"""What plugin_utils/ansible_api/ relies on, under the real ansible-playbook. The plays only print.

tests/integration/programs/ has the many cases of hook files and of inventory files.
"""

import json
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible.release import __version__
from ansible_collections.baremetal.gpu.plugins.plugin_utils import ansible_api

ROOT = Path(__file__).resolve().parents[2]
PROBE = Path(__file__).with_name("probe")
COLLECTION = "collections/ansible_collections/baremetal/gpu"
FILES = {
    # With a byte-order mark, which only as_saved reads.
    "inventory/hosts.ini": """\ufeff[child]
one
[parent]
two ansible_connection=ssh ansible_host=127.0.0.1 ansible_ssh_extra_args=-4
[parent:children]
child
[parent:vars]
where=inventory
templated={{ extra }}
""",
    "inventory/group_vars/child.yml": "where: beside the inventory",
    "host_vars/one.yml": "where: beside the playbook",
    "sound.yml": "- debug: {msg: fine}",
    "broken.yml": "- debug: {msg: fine}\n- no_such_module: {}",
    "main.yml": """
- {import_playbook: inner.yml, tags: outer}
- import_playbook: baremetal.gpu.short
""",
    "inner.yml": """
- hosts: "{{ lookup('baremetal.gpu.targets') }}"
  gather_facts: false
  tags: own
  tasks:
    - probe:
        ask: [path, tags, check_mode, extra, template, groups, host, family, unevaluated, warn, call, disconnect]
      tags: of_the_task
    - {probe: {ask: others}}
    - {probe: {ask: check_mode, label: _on}, check_mode: true}
    - {probe: {ask: given, label: _hosts, given: "{{ ansible_play_hosts }}"}}
    - {probe: {ask: hooks, label: _sound, given: "{{ playbook_dir }}/sound.yml"}}
    - {probe: {ask: hooks, label: _broken, given: "{{ playbook_dir }}/broken.yml"}}
    - {probe: {ask: put}, register: first}
    - {probe: {ask: get, given: "{{ first.put.name }}"}, register: second, diff: true}
    - {probe: {ask: given, label: _action_diff, given: "{{ ['diff' in first, 'diff' in second] }}"}}
    - {probe_diff: {}, register: first}
    - {probe_diff: {}, register: second, diff: true}
    - {probe: {ask: given, label: _module_diff, given: "{{ ['diff' in first, 'diff' in second] }}"}}
    # This sets an option of the connection, and never opens it.
    - {probe: {ask: keepalive}, delegate_to: two}
""",
    f"{COLLECTION}/playbooks/short.yml": "- {hosts: one, gather_facts: false, tasks: [{probe: {ask: whole_run}}]}",
    "wrapper.yml": "- ansible.builtin.import_playbook: baremetal.gpu.short",
}


def changed(file, api):
    return f"ansible-core {__version__} has changed {api}, on which {file} relies"


@pytest.fixture(scope="module")
def playbook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    for name in ("plugins", "roles", "meta"):
        (folder / COLLECTION / name).symlink_to(ROOT / name)
    environment = os.environ | {
        "ANSIBLE_COLLECTIONS_PATH": f"{folder}/collections",
        "ANSIBLE_ACTION_PLUGINS": f"{PROBE}/action_plugins",
        "ANSIBLE_LIBRARY": f"{PROBE}/library",
        "ANSIBLE_INVENTORY_ENABLED": "baremetal.gpu.as_saved,ini",
        "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
        "ANSIBLE_HOME": f"{folder}/home",
        "ANSIBLE_REMOTE_TMP": f"{folder}/remote",
    }

    def run(*arguments):
        command = [sys.executable, "-m", "ansible", "playbook", "-i", "inventory/hosts.ini", "--connection=local"]
        command += ["-e", "extra=given gpu_hosts=parent", *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, input="", capture_output=True, text=True)
        answers = {name: json.loads(text) for name, text in re.findall(r"^ANSWER (\w+) (.*)", done.stdout, re.M)}
        return SimpleNamespace(answers=answers, status=done.returncode, output=done.stdout[-1500:] + done.stderr)

    return run


@pytest.fixture(scope="module")
def main(playbook):
    return playbook("main.yml", "--limit=one")


@pytest.mark.parametrize("name", sorted(path.stem for path in Path(ansible_api.__file__).parent.glob("[a-z]*.py")))
def test_each_file_finds_what_it_imports(name):
    try:
        import_module(f"{ansible_api.__name__}.{name}")
    except ImportError as error:
        pytest.fail(changed(f"ansible_api/{name}.py", f"an import ({error})"))


GROUPS = {"parent": "inventory", "child": "beside the inventory"}
ANSWERS = [
    ("given_action_diff", [False, True], "action.py", "ActionBase.validate_argument_spec or Task.diff"),
    ("path", "inner.yml", "play.py", "Task.get_play or Play.get_path"),
    ("tags", ["outer", "own"], "play.py", "Play.tags under a tagged import_playbook"),
    ("check_mode", False, "play.py", "Task.check_mode"),
    ("check_mode_on", True, "play.py", "Task.check_mode"),
    ("extra", "given", "play.py", "load_extra_vars"),
    ("template", "given", "play.py", "ActionBase._templar"),
    ("whole_run", False, "play.py", "CLIARGS['args'] or DataLoader.load_from_file"),
    ("groups", GROUPS, "inventory.py", "inventory_loader, Group.vars or get_vars_from_inventory_sources"),
    ("host", ["beside the playbook", None], "inventory.py", "Host.vars or get_vars_from_path"),
    ("family", [["all", "child", "parent"], ["all", "parent"]], "inventory.py", "get_groups or get_ancestors"),
    ("unevaluated", "{{ extra }}", "inventory.py", "HostVars.raw_get"),
    ("given_hosts", ["one"], "lookup.py", "InventoryManager or LookupBase._templar"),
    ("hooks_sound", None, "hook_files.py", "Role.load, TaskInclude.load or Block.load"),
    (
        "others",
        [["one", "local", "beside the playbook"], ["two", "ssh", "inventory"]],
        "side_tasks.py",
        "WorkerProcess._run, TaskContext or Task.load",
    ),
    ("disconnect", None, "remote.py", "ConnectionBase._shell.tmpdir or reset"),
]
PARTS_OF_ANSWERS = [
    ("hooks_broken", "broken.yml, line 2", "hook_files.py", "the place that a loader's error carries"),
    ("call", "missing required arguments: archive", "remote.py", "ActionBase._execute_module"),
    ("keepalive", "-4 -o ServerAliveInterval", "remote.py", "the ssh connection's transport or ssh_extra_args"),
]


def answer(run, question, complaint):
    assert question in run.answers, f"The play ended early. Perhaps {complaint}.\n{run.output}"
    return run.answers[question]


@pytest.mark.parametrize(("question", "expected", "file", "api"), ANSWERS, ids=[row[0] for row in ANSWERS])
def test_a_worker_learns(main, question, expected, file, api):
    complaint = changed(f"ansible_api/{file}", api)
    assert answer(main, question, complaint) == expected, complaint


@pytest.mark.parametrize(
    ("question", "part", "file", "api"), PARTS_OF_ANSWERS, ids=[row[0] for row in PARTS_OF_ANSWERS]
)
def test_a_worker_is_told(main, question, part, file, api):
    complaint = changed(f"ansible_api/{file}", api)
    assert part in answer(main, question, complaint), complaint


def test_a_module_learns_whether_a_diff_is_wanted(main):
    complaint = changed("module_utils/basics/entry.py", "AnsibleModule._diff")
    assert answer(main, "given_module_diff", complaint) == [False, True], complaint


def test_a_workers_warning_reaches_the_user(main):
    assert "a probe's warning" in main.output, changed("ansible_api/play.py", "Display.warning")


def test_scratch_data_reaches_another_worker_and_ends_with_the_run(main):
    complaint = changed("ansible_api/scratch.py", "DEFAULT_LOCAL_TMP")
    put, got = answer(main, "put", complaint), answer(main, "get", complaint)
    assert (got["data"], got["worker"] != put["worker"]) == ({"kept": True}, True), complaint
    assert not Path(put["path"]).exists(), complaint


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("baremetal.gpu.short", True), ("wrapper.yml", True), ("baremetal.gpu.short wrapper.yml", False)],
)
def test_a_play_knows_whether_it_is_the_whole_run(playbook, arguments, expected):
    complaint = changed("ansible_api/play.py", "CLIARGS['args'] or DataLoader.load_from_file")
    assert answer(playbook(*arguments.split()), "whole_run", complaint) is expected, complaint


def test_a_pattern_without_hosts_fails_except_in_a_syntax_check(playbook):
    nobody = ("inner.yml", "-e", "gpu_hosts=child", "--limit=two")
    assert "no_hosts" in playbook(*nobody).output, changed("ansible_api/lookup.py", "InventoryManager.subset")
    assert playbook(*nobody, "--syntax-check").status == 0, changed("ansible_api/lookup.py", "CLIARGS['syntax']")
