"""Hook files under the real ansible-playbook. Each case is a host, and no task leaves the controller's process."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

ROOT = Path(__file__).resolve().parents[3]
FINE = "- debug: {msg: fine}\n"
SLIP = FINE + '- name: Patch\n  debug: msg: "s3cret\n'
UNKNOWN = FINE + "- acme.bmc.power: {state: cycle}\n"


def vaulted(text):
    return VaultLib().encrypt(text, VaultSecret(b"password")).decode()


# The hook, the file `more.yml` beside it, and the words of the refusal.
REFUSED = {
    "slip": (SLIP, "", "hook.yml, line 3"),
    "vaulted_slip": (vaulted(SLIP), "", "hook.yml, line 3"),
    "mapping": ("debug: {msg: s3cret}\n", "", "list of tasks"),
    "words": ("- echo s3cret\n", "", "must be a mapping"),
    "play": ("- hosts: all\n  tasks: []\n", "", "hook.yml, line 1"),
    "keyword": (FINE + "- debug: {}\n  wen: true\n", "", "hook.yml, line 2"),
    "module": (UNKNOWN, "", "hook.yml, line 2"),
    "in_a_rescue": ("- block: [debug: {}]\n  rescue:\n    - comand: s3cret\n", "", "hook.yml, line 3"),
    "local_action": (FINE + "- local_action: comand s3cret\n", "", "hook.yml, line 2"),
    "imported": ("- import_tasks: more.yml\n", UNKNOWN, "more.yml, line 2"),
    "included": ("- block:\n    - ansible.builtin.include_tasks: {file: more.yml}\n", SLIP, "more.yml, line 3"),
    "included_here": ("- {include_tasks: more.yml, when: vendor == 'more'}\n", UNKNOWN, "more.yml, line 2"),
    "included_perhaps": (
        "- {debug: {}, register: probe}\n- {include_tasks: more.yml, when: probe is defined}\n",
        UNKNOWN,
        "more.yml, line 2",
    ),
    "templated": ('- include_tasks: "{{ vendor }}.yml"\n', SLIP, "more.yml, line 3"),
    "by_the_event": ('- include_tasks: "{{ gpu_maintenance_event.reason }}.yml"\n', SLIP, "more.yml, line 3"),
    "missing_import": (FINE + "- import_tasks: gone.yml\n", "", "hook.yml"),
    "nested": ("- import_tasks: more.yml\n", "- include_tasks: ../slip/hook.yml\n", "slip/hook.yml, line 3"),
    "missing_file": (FINE + "- include_tasks: gone.yml\n", "", "hook.yml, line 2"),
    "missing_template": ('- include_tasks: "{{ vendor }}2.yml"\n', "", "no file more2.yml"),
    "missing_role": (FINE + "- include_role: {name: gone}\n", "", "hook.yml, line 2"),
    "bad_role": ("- include_role: {name: broken}\n", "", "inner.yml, line 2"),
}
ACCEPTED = {
    "empty": ("", ""),
    "comments": ("---\n# Nothing yet.\n", ""),
    "vaulted": (vaulted(FINE), ""),
    "windows": ("\ufeff" + FINE.replace("\n", "\r\n"), ""),
    "short_names": ("- {command: 'true', when: false}\n- action: debug msg=x\n- meta: noop\n", ""),
    "imports": ("- import_tasks: more.yml\n", FINE),
    "includes": ("- include_tasks: {file: more.yml, apply: {no_log: true}}\n", FINE),
    "template": ('- include_tasks: "{{ vendor }}.yml"\n', FINE),
    "loop": ('- {include_tasks: "{{ item }}.yml", loop: [more]}\n', FINE),
    "another_vendor": ("- {include_tasks: more.yml, when: vendor == 'acme'}\n", UNKNOWN),
    "optional": ("- {debug: {}, register: probe}\n- {include_tasks: gone.yml, when: probe.changed}\n", ""),
    "chosen_later": ('- set_fact: {choice: more}\n- include_tasks: "{{ choice | default(0) }}.yml"\n', FINE),
    "recursive": (
        "- set_fact: {n: '{{ n | default(0) | int + 1 }}'}\n- {include_tasks: hook.yml, when: n|int < 2}",
        "",
    ),
    "roles": ("- import_role: {name: sound}\n- include_role: {name: sound}\n", ""),
}
# No check can foresee this one. Ansible enters `rescue` for it without a result to quote.
UNFORESEEN = {"unforeseen": ('- {include_tasks: "{{ item }}.yml", loop: [gone]}\n', "")}
PLAY = """
- hosts: all
  gather_facts: false
  tasks:
    - set_fact:
        baremetal_gpu_host: {hook: "{{ playbook_dir }}/{{ inventory_hostname }}/hook.yml", hook_facts: {reason: more}}
    - include_role: {name: baremetal.gpu.gpu_maintenance, tasks_from: hook.yml, rolespec_validate: false}
    - debug:
        msg: "RESULT {{ inventory_hostname }} {{ baremetal_gpu_host.state.hook_result.error | b64encode }}."
"""


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """How each hook ended."""
    folder, cases = tmp_path_factory.mktemp("hooks"), REFUSED | ACCEPTED | UNFORESEEN
    files = {"play.yml": PLAY, "password": "password"}
    files |= {f"roles/{role}/tasks/main.yml": "- include_tasks: inner.yml\n" for role in ("sound", "broken")}
    files |= {"roles/sound/tasks/inner.yml": FINE, "roles/broken/tasks/inner.yml": UNKNOWN}
    files["hosts.json"] = json.dumps({"all": {"hosts": dict.fromkeys(cases), "vars": {"vendor": "more"}}})
    for name, (hook, more, *_words) in cases.items():
        files |= {f"{name}/hook.yml": hook, f"{name}/more.yml": more}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    command = [sys.executable, "-m", "ansible", "playbook", "play.yml", "-i", "hosts.json", "--connection=local"]
    environment = {"ANSIBLE_COLLECTIONS_PATH": f"{ROOT}/collections", "ANSIBLE_VAULT_PASSWORD_FILE": "password"}
    run = subprocess.run(
        command, cwd=folder, env=os.environ | environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert "PLAY RECAP" in run.stdout, run.stdout[-3000:] + run.stderr
    return {name: base64.b64decode(error).decode() for name, error in re.findall(r"RESULT (\w+) (\S*)\.", run.stdout)}


@pytest.mark.parametrize("name", REFUSED)
def test_a_hook_that_cannot_be_loaded_fails_at_its_place_and_the_run_goes_on(errors, name):
    assert "Ansible cannot load" in errors[name]
    assert REFUSED[name][2] in errors[name]
    assert "s3cret" not in errors[name]


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_ansible_runs_is_not_refused(errors, name):
    assert errors[name] == ""


def test_an_include_that_fails_at_run_time_is_no_pass(errors):
    assert "include" in errors["unforeseen"]
