"""The brief output, under the real ansible-playbook. The plays only print."""

import os
import subprocess
import sys

import pytest
from lab.shell import CHECKOUT

PLAY = """
- hosts: all
  gather_facts: false
  tasks:
    - {name: Secret, ansible.builtin.debug: {msg: s3cret}, no_log: true}
    - {name: Quiet, ansible.builtin.set_fact: {a: 1}}
    - {name: Skipped, ansible.builtin.debug: {msg: never}, when: false}
    - {name: Told, ansible.builtin.debug: {msg: a message}}
    - {name: Each, ansible.builtin.debug: {msg: "item {{ item }}"}, loop: [1]}
    - {name: Warning, warn: {text: of a task}}
    - {name: Warnings, warn: {text: of an item}, loop: [1]}
    - {name: Changing, ansible.builtin.set_fact: {a: 2}, changed_when: true}
    - {name: Failing, ansible.builtin.fail: {msg: the whole cause}, when: inventory_hostname == 'two'}
"""
WARN = """
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        return {"warnings": ["the warning " + self._task.args["text"]]}
"""


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    (path := tmp_path_factory.mktemp("play") / "play.yml").write_text(PLAY)
    (actions := path.with_name("action_plugins")).mkdir()
    (actions / "warn.py").write_text(WARN)

    def run(callback, *arguments):
        command = [sys.executable, "-m", "ansible", "playbook", "-i", "one,two", "--forks=1", path, *arguments]
        environment = os.environ | {"ANSIBLE_STDOUT_CALLBACK": callback}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=CHECKOUT, env=environment, text=True, **streams).stdout

    return run


def test_only_changes_messages_and_failures_are_printed_and_the_recap_is_ansibles(play):
    brief, usual = play("baremetal.gpu.brief"), play("default")
    assert [each for each in ("Quiet", "Skipped", "s3cret") if each in brief] == []
    assert [each for each in ("a message", "item 1", "TASK [Changing]", "the whole cause") if each not in brief] == []
    assert brief.partition("PLAY RECAP")[2] == usual.partition("PLAY RECAP")[2] != ""


def test_verbose_output_is_ansibles_own(play):
    assert play("baremetal.gpu.brief", "-v") == play("default", "-v")


def test_a_task_that_is_not_printed_still_warns(play):
    brief = play("baremetal.gpu.brief")
    assert ("the warning of a task" in brief, "the warning of an item" in brief) == (True, True)
