"""One run of a playbook under the linear strategy: each task goes to a few workers, and ends when they all have."""

from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import jinja2
import yaml
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.context import Context
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.state import CHECK, PEERS, ROUND, VARIABLE
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import Settings

from model.modules import Remote

ROOT = Path(__file__).resolve().parents[2]
OURS = "baremetal.gpu."
# Since 2.22, ansible-core converts or drops these keys of a result.
RESERVED = {"finished", "rc", "attempts", "retries", "results", "exception", "skip_reason"}
ROUNDS_OF_A_SHIFT = 112
INVENTORY = SimpleNamespace(groups={})
expression = cache(jinja2.Environment().compile_expression)


@cache
def tasks_of(path):
    tasks = yaml.safe_load(path.read_text(encoding="utf-8"))
    return [*tasks[0]["pre_tasks"], *tasks[0]["tasks"]] if "hosts" in tasks[0] else tasks


@cache
def tasks_behind(action):
    return import_module(f"ansible_collections.baremetal.gpu.plugins.action.{action}").ActionModule.TASKS


class HostVariables(dict):
    raw_get = dict.get


class Play:
    def __init__(self, world, playbook, variables):
        self.world, self.playbook, self.workers = world, playbook, []
        self.hostvars = HostVariables({name: {"inventory_hostname": name} for name in world.inventory})
        check_mode = variables.pop("check_mode", False)
        names = variables.pop("hosts", None) or list(world.inventory)
        self.shared = {
            "awx_job_id": next(world.numbers),
            **variables,
            "hostvars": self.hostvars,
            "groups": {"gpu_nodes": list(world.inventory)},
            "ansible_run_tags": ["all"],
            "ansible_skip_tags": [],
            "ansible_play_batch": names,
            "ansible_play_hosts_all": names,
        }
        self.settings = Settings(self.shared, None)  # They are the same for all hosts, and slow to parse.
        self.play = SimpleNamespace(
            path=playbook,
            check_mode=check_mode,
            tags=set(),
            extra_variables={},
            inventory=INVENTORY,
            templar=None,
            load_hooks=dict,
            forks=world.forks,
            run_on_hosts=self._run_on_hosts,
        )
        self.failure, self.rounds, self.red = "", 0, []
        """`red` has the name and the host of each task that failed."""
        self.progress = []
        """When each progress report was printed, and its text."""
        self.turns = 0
        """How often a host has met a round or a shift. Each time costs a few events."""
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
        self._file(ROOT / "playbooks" / f"{self.playbook}.yml", self.shared["ansible_play_batch"])

    def _file(self, path, names):
        return self._tasks(tasks_of(path), path.parent, names)

    def _tasks(self, tasks, folder, names):
        """Return the hosts that have failed, and so have left these tasks."""
        failed = []
        for task in tasks:
            if self.failure or not names:
                break
            if gone := set(self._task(task, folder, names)):
                failed, names = (
                    failed + [each for each in names if each in gone],
                    [each for each in names if each not in gone],
                )
        return failed

    def _task(self, task, folder, names):
        role = task.get("ansible.builtin.import_role") or task.get("ansible.builtin.include_role")
        if task.get("register") == PEERS:
            return self._read_peers(task, names[0])
        if (
            "never" in task.get("tags", ())
            or "loop" in task
            or "_shifts.yml" in str(task.get("ansible.builtin.import_tasks"))
        ):
            return []
        if "block" in task:
            failed = self._tasks(task["block"], folder, names)
            return self._tasks(task["rescue"], folder, failed) if "rescue" in task else failed
        if name := task.get("ansible.builtin.import_tasks"):
            return self._file(folder / name, names)
        if role and role.get("tasks_from") == "rounds_of_a_shift.yml":
            return self._rounds(folder, names)
        if role:
            names = [each for each in names if self._holds(task.get("when", "true"), each)]
            folder = ROOT / "roles" / role["name"].removeprefix(OURS) / "tasks"
            return self._file(folder / role.get("tasks_from", "main.yml"), names)
        if "hook.yml" in task.get("ansible.builtin.include_tasks", ""):
            self._keep_slots(folder, names)
            return self._hooks(folder, names)
        if task.get("any_errors_fatal"):
            refusal = self.shared[task["when"].split()[2].partition(".")[0]]
            self.failure = refusal["report"] if refusal.get("refused") else ""
        if not any(key.startswith(OURS) for key in task):
            return []
        return self.run_once(task, names[0]) if task.get("run_once") else self._each(task, names)

    def _holds(self, condition, name):
        return expression(condition)(self.shared | self.hostvars[name])

    def _rounds(self, folder, names):
        """Take all shifts. A host without an order would skip its task."""
        coordinate, _leave, poll = tasks_of(folder / "round.yml")
        inside, rounds_in_shift = names, 0
        while True:
            self.run_once(coordinate, inside[0])
            if (this_round := self.shared[ROUND]).get("failed") or this_round["done"]:
                return []
            self.rounds, rounds_in_shift = self.rounds + 1, rounds_in_shift + 1
            assert rounds_in_shift <= ROUNDS_OF_A_SHIFT
            if this_round["ends_shift"]:
                self.turns += len(names)
                inside, rounds_in_shift = this_round["awake"], 0
                continue
            inside = [each for each in inside if each in this_round["awake"]]
            self.turns += len(inside)
            assert set(this_round["orders"]) <= set(inside)
            assert not self._task(poll, folder, list(this_round["orders"]))
            self.world.sleep(self.world.round_seconds)

    def _run_on_hosts(self, options):
        def work(name):
            answers[name] = self._call({"name": "unseen", f"{OURS}maintenance": options[name]}, name)

        answers = {}
        children = [self.world.spawn(partial(work, name)) for name in options]
        self.workers += children
        for child in children:
            self.world.join(child)
        return answers

    def _hooks(self, folder, names):
        (block,), failed = tasks_of(folder / "hook.yml"), []
        for name in names:
            if hook := self.hostvars[name][VARIABLE].get("hook"):
                passed = self.world.hooks[Path(hook).stem](self.world.inventory[name]) is not False
                self.hostvars[name]["ansible_failed_result"] = {"msg": "The hook failed."}
                failed += self._each(block["block" if passed else "rescue"][-1], [name])
        return failed

    def _read_peers(self, task, name):
        def work():
            read = [(each, {"task": "read_peer", "name": each}) for each in self.shared[CHECK]["to_read"]]
            results = [self._call(task | {f"{OURS}node_pool": asked}, name, delegate=each) for each, asked in read]
            self.shared[PEERS] = {"results": results}

        if self.shared[CHECK]["to_read"]:
            self._in_workers(1, work)
        return []

    def _keep_slots(self, folder, names):
        (task,) = tasks_of(folder / "keep_slot.yml")

        def work(name, asked):
            filled = {**task, f"{OURS}maintenance": {**task[f"{OURS}maintenance"], "slot": asked["slot"]}}
            results = [self._call(filled, keeper) for keeper in asked["keepers"]]
            self.hostvars[name][task["register"]] = {"results": results}

        for name in names:
            if "keepers" in (asked := self.hostvars[name][VARIABLE]):
                self._in_workers(1, partial(work, name, asked))

    def run_once(self, task, name):
        def work():
            result = self.shared[task.get("register", "unregistered")] = self._call(task, name)
            if result.get("failed") and not task.get("ignore_errors"):
                self.failure = result["msg"]

        self._in_workers(1, work)
        return []

    def _each(self, task, names):
        queue, failed = list(reversed(names)), []

        def work():
            while queue and not self.process.killed:
                name = queue.pop()
                result = self.hostvars[name][task["register"]] = self._call(task, name)
                if result.get("failed"):
                    self.hostvars[name]["ansible_failed_result"] = result
                    failed.append(name)

        self._in_workers(min(len(queue), self.world.forks), work)
        return failed

    def _in_workers(self, count, work):
        self.workers = [self.world.spawn(work) for _each in range(count)]
        for worker in self.workers:
            self.world.join(worker)

    def _call(self, task, name, delegate=None):
        ((action, options),) = ((key.removeprefix(OURS), dict(task[key])) for key in task if key.startswith(OURS))
        context = Context(Remote(self.world.inventory[delegate or name]), self.shared | self.hostvars[name], self.play)
        context.cluster, context.settings = self.world.api, self.settings
        self.world.playing[self.world.current] = self
        result = tasks_behind(action)[options.pop("task")].run(context, options)
        assert "internal_error" not in [each["code"] for each in result.get("findings", [])], result["findings"]
        assert not result.keys() & RESERVED
        if "progress" in result:
            self.progress.append((self.world.now, result["progress"]))
        if result.get("failed"):
            self.red.append((task["name"], name))
        return result
