"""Prints what plugin_utils/ansible_api/ answers inside a real worker, or the error that it raises."""

import json
import os
from pathlib import Path

from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.ansible_api import scratch
from ansible_collections.baremetal.gpu.plugins.plugin_utils.ansible_api.action import Action
from ansible_collections.baremetal.gpu.plugins.plugin_utils.ansible_api.inventory import unevaluated_variables


class ActionModule(Action):
    def arguments(self, given):
        return {"ask": {"type": "list", "required": True}, "label": {"default": ""}, "given": {"type": "raw"}}

    def work(self, options, remote, task_vars):
        self.remote, self.variables, self.given = remote, task_vars, options["given"]
        answers = {}
        for question in options["ask"]:
            try:
                answers[question] = getattr(self, f"ask_{question}")()
            except Refusal as refusal:
                answers[question] = refusal.finding.note()
            except Exception as error:
                answers[question] = repr(error)
            self.play.show(f"ANSWER {question}{options['label']} {json.dumps(answers[question])}")
        return {**answers, "diff": []}

    def ask_given(self):
        return self.given

    def ask_connection(self):
        return [self.variables["inventory_hostname"], self._connection.transport, self.variables["where"]]

    def ask_others(self):
        answers = self.play.run_on_hosts({name: {"ask": ["connection"]} for name in ("one", "two")})
        return [answers[name]["connection"] for name in sorted(answers)]

    def ask_path(self):
        return Path(self.play.path).name

    def ask_tags(self):
        return sorted(self.play.tags)

    def ask_whole_run(self):
        return self.play.is_whole_run()

    def ask_check_mode(self):
        return self.play.check_mode

    def ask_extra(self):
        return self.play.extra_variables["extra"]

    def ask_template(self):
        return self.play.templar.template(self.variables["templated"])

    def ask_groups(self):
        return {name: own["where"] for name, own in self.play.inventory.groups.items() if "where" in own}

    def ask_host(self):
        return [self.play.inventory.own_variables(host).get("where") for host in ("one", "two")]

    def ask_family(self):
        return [sorted(self.play.inventory.groups_of("one")), sorted(self.play.inventory.ancestors_of("child"))]

    def ask_unevaluated(self):
        return unevaluated_variables(self.variables["hostvars"], "two")["templated"]

    def ask_hooks(self):
        return self.play.load_hooks({self.given: "one"})

    def ask_warn(self):
        self.play.warn("a probe's warning")

    def ask_call(self):
        # The module refuses this before it does any work.
        return self.remote.call("slurm_programs", {})

    def ask_disconnect(self):
        self._make_tmp_path()
        self.remote.disconnect()
        return self._connection._shell.tmpdir

    def ask_keepalive(self):
        return self._connection.get_option("ssh_extra_args")

    def ask_put(self):
        name = scratch.put({"kept": True})
        return {"name": name, "path": str(scratch._path(name)), "worker": os.getpid()}

    def ask_get(self):
        return {"data": scratch.get(self.given), "worker": os.getpid()}
