"""One run of a playbook under the linear strategy: each step goes to a few workers, and ends when they all have."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import yaml
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run import task as dispatch
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.context import Context
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.state import ROUND, VARIABLE
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import Settings

from model.modules import Remote

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = "rounds"
# Since 2.22, ansible-core converts or drops these keys of a result.
RESERVED = {"finished", "rc", "attempts", "retries", "results", "exception", "skip_reason"}
INVENTORY = SimpleNamespace(groups={}, get_host=None)


@cache
def steps_of(path):
    """Return the steps that a playbook or a file of tasks lists, as (step, argument, variable to register)."""
    tasks, steps = yaml.safe_load(path.read_text(encoding="utf-8")), []
    for task in tasks[0].get("tasks", tasks):
        role = task.get("ansible.builtin.import_role") or task.get("ansible.builtin.include_role")
        if (step := task.get("baremetal.gpu.role_step")) and "loop" not in task:
            steps.append((step["step"], step.get("argument"), task["register"]))
        elif name := task.get("ansible.builtin.import_tasks"):
            steps += steps_of(path.parent / name)
        elif role:
            folder = ROOT / "roles" / role["name"].rpartition(".")[2] / "tasks"
            steps += steps_of(folder / role.get("tasks_from", "main.yml"))
        elif task.get("ansible.builtin.include_tasks") == "ten_rounds.yml":
            steps.append((ROUNDS, None, None))
    return steps


class HostVariables(dict):
    raw_get = dict.get


class Play:
    def __init__(self, world, playbook, variables):
        self.world, self.playbook, self.workers = world, playbook, []
        self.hostvars = HostVariables({name: {"inventory_hostname": name} for name in world.inventory})
        names = variables.pop("hosts", None) or list(world.inventory)
        self.shared = {
            "awx_job_id": next(world.numbers),
            **variables,
            "hostvars": self.hostvars,
            "groups": {"gpu_nodes": list(world.inventory)},
            "ansible_play_batch": names,
            "ansible_play_hosts_all": names,
        }
        self.settings = Settings(self.shared, None)  # They are the same for all hosts, and slow to parse.
        self.failure, self.rounds = "", 0
        self.process = world.spawn(self._run)

    def kill(self, workers_too=True):
        for process in (self.process, *(self.workers if workers_too else ())):
            process.killed = True

    def wait(self):
        for process in (self.process, *self.workers):
            self.world.join(process)
        return self

    @property
    def is_over(self):
        return all(each.ended for each in (self.process, *self.workers))

    @property
    def findings(self):
        """The codes that the summary gives for each host that has any."""
        assert not self.failure
        rows = self.shared["baremetal_gpu_summary"]["hosts"]
        return {row["host"]: [each["code"] for each in row["findings"]] for row in rows if row["findings"]}

    @property
    def states(self):
        return [row["state"] for row in self.shared["baremetal_gpu_summary"]["hosts"]]

    @property
    def report(self):
        return self.shared["baremetal_gpu_summary"]["report"]

    def _run(self):
        for step, argument, variable in steps_of(ROOT / "playbooks" / f"{self.playbook}.yml"):
            if step == ROUNDS:
                self._rounds()
            elif step in dispatch.FLEET_STEPS:
                self._once(step, variable)
            else:
                self._each(self.shared["ansible_play_batch"], step, argument)
            if self.failure:
                return

    def _rounds(self):
        """round.yml and hook.yml. A host without an order would skip its step."""
        while not (this_round := self._once("dispatch", ROUND))["done"]:
            self.rounds += 1
            self._each(this_round["orders"], "advance")
            for name in this_round["orders"]:
                if hook := self.hostvars[name][VARIABLE].get("hook"):
                    passed = self.world.hooks[Path(hook).stem](self.world.inventory[name]) is not False
                    self.hostvars[name]["ansible_failed_result"] = {"msg": "The hook failed."}
                    self._each([name], "note_hook", None if passed else "failed")
            self.world.sleep(self.world.round_seconds)

    def _once(self, step, variable):
        first = self.shared["ansible_play_batch"][0]
        self._in_workers(1, lambda: self.shared.update({variable: self._step(first, step, None)}))
        return self.shared[variable]

    def _each(self, names, step, argument=None):
        queue = list(reversed(names))

        def work():
            while queue and not self.process.killed:
                name = queue.pop()
                self.hostvars[name][VARIABLE] = self._step(name, step, argument)

        self._in_workers(min(len(queue), self.world.forks), work)

    def _in_workers(self, count, work):
        self.workers = [self.world.spawn(work) for _each in range(count)]
        for worker in self.workers:
            self.world.join(worker)

    def _step(self, name, step, argument):
        remote, variables = Remote(self.world.inventory[name]), self.shared | self.hostvars[name]
        context = Context(remote, variables, {}, None, self.playbook, True, None, INVENTORY, argument, load_hooks=dict)
        context.cluster, context.settings = self.world.api, self.settings
        self.world.playing[self.world.current] = self
        result = dispatch.run(step, context)
        assert "internal_error" not in [each["code"] for each in result.get("findings", [])], result["findings"]
        assert not result.keys() & RESERVED
        if result.get("failed") or result.get("refused"):
            self.failure = result.get("msg") or result["report"]
        return result
