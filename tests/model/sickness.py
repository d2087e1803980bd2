"""A model host's curable faults, and what its service restart, its GPU reset and its saving of evidence do."""

from dataclasses import replace
from types import SimpleNamespace

from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import finding
from ansible_collections.baremetal.gpu.plugins.module_utils.repair import history

from model.api import merged
from model.work import DAEMON, Work

GPU, OTHER_GPU = "0000:00:00.0", "0000:01:00.0"
CURES = ("restart", "reset", "reboot", "power_cycle", "nothing")
PLUGIN = "nvidia.com/gpu.deploy.device-plugin"


class Sickness:
    def __init__(self, host):
        self.host, self.world = host, host.world
        self.faults, self.treatments, self.evidence = [], [], {}
        """`evidence` has, for each incident, when it is saved and how many treatments came before."""
        self.plugin, self.reset_fails = None, False

    def strike(self, cured_by, code="xid", gpu=GPU, **fields):
        self.faults.append((replace(finding(code, "Seen in the model.", gpu=gpu), **fields), cured_by))

    def findings(self):
        return [found for found, _cure in self.faults]

    def treat(self, treatment):
        self.treatments.append(treatment)
        self.faults = [each for each in self.faults if CURES.index(each[1]) > CURES.index(treatment)]

    def replace_card(self):
        self.faults, past = [], history.recorded(self.host.record)
        cards = [*(replace(each, removed=1) for each in past.cards), history.Card(GPU, "new", untested=True)]
        self.host.record.sections[history.SECTION] = replace(past, cards=cards)

    def save(self, incident, _findings, _seen):
        saved, _before = self.evidence.setdefault(incident, (self.world.now + 8, len(self.treatments)))
        return SimpleNamespace(under_way=self.world.now < saved, warnings=[])

    def detach(self, work):
        self.host.locked = True
        self.host.later(self.world.random.uniform(2, 20), lambda: self.host.finish_detached(work))

    def run(self, rung):
        self.world.referee.disrupted(self.host, f"a {rung}")
        assert any(saved <= self.world.now for saved, _before in self.evidence.values()), "no evidence is saved"
        if rung == "reset" and (self.plugin or self.reset_fails):
            return finding("gpu_reset_failed", "The GPU is in use by another client.")
        return self.treat(rung)

    def add_device_plugin(self):
        node = self.host.node
        node.api.write("/api/v1/nodes", merged(node.raw, {"metadata": {"labels": {PLUGIN: "true"}}}))
        self.follow_labels()

    def follow_labels(self):
        """As the DaemonSet's controller does."""
        is_wanted = self.host.node.raw.get("metadata", {}).get("labels", {}).get(PLUGIN) == "true"
        if is_wanted and not self.plugin:
            self.plugin = Work(self.host, DAEMON)
            self.plugin.raw["spec"]["nodeSelector"] = {PLUGIN: "true"}
        elif self.plugin and not is_wanted:
            self.plugin = self.plugin.end("removed")
