"""A host's Node: what its kubelet and the node controller write, and what an administrator does to it."""

import json

from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import timestamp

from model.api import NODES, merged, merged_by_type

GRACE_PERIOD = 50
CONDITIONS = {"safe": "AdminSafeReboot", "drain": "AdminSafeReboot", "immediate": "AdminImmediateReboot"}


class Node:
    def __init__(self, host):
        self.host, self.world, self.api = host, host.world, host.world.api
        self.cordoned_by_admin = self.job_races_cordon = False
        metadata = {
            "name": host.name,
            "uid": host.name,
            "labels": {"baremetal.gpu/managed": "true", "baremetal.gpu/pool": "default"},
            "annotations": {"baremetal.gpu/host": json.dumps({"format": 1, "name": host.name})},
        }
        self.api.write(NODES, {"metadata": metadata, "spec": {}, "status": {"conditions": []}})
        self.report(gpus=1)

    @property
    def raw(self):
        return self.api.folders[NODES][self.host.name]

    @property
    def cordoned(self):
        return bool(self.raw["spec"].get("unschedulable"))

    @property
    def conditions(self):
        return {each["type"]: each["status"] for each in self.raw["status"]["conditions"]}

    @property
    def offers_gpus(self):
        status = self.raw["status"]
        is_current = self.conditions["Ready"] == "True" and status["nodeInfo"]["bootID"] == self.host.boot_id
        return is_current and status["allocatable"]["nvidia.com/gpu"] != "0"

    def report(self, gpus):
        info = {"systemUUID": self.host.name, "bootID": self.host.boot_id}
        self._set("Ready", "True", {"nodeInfo": info, "allocatable": {"nvidia.com/gpu": str(gpus)}})

    def heartbeat(self):
        if self.host.up:
            self.api.write(NODES, merged(self.raw, {"status": {"heartbeat": self.world.now}}))

    def on_boot(self):
        """The kubelet comes first, and offers no GPU until the device plugin has registered."""
        self.host.later(self.world.random.uniform(1, 10), lambda: self.report(gpus=0))
        self.host.later(self.world.random.uniform(10, 30), lambda: self.report(gpus=int(self.host.driver_works)))

    def on_silence(self):
        self.host.later(GRACE_PERIOD, lambda: self._set("Ready", "Unknown"))

    def on_update(self, old, new):
        """Called for each write of the collection's, just before it is stored."""
        was, cordoned = (bool(each["spec"].get("unschedulable")) for each in (old, new))
        if cordoned and not was and self.job_races_cordon:
            self.job_races_cordon = False
            self.host.start_job(120)
        self.world.referee.node_written(self.host, was, cordoned, new["metadata"]["annotations"])

    def request(self, mode, reason):
        """As `kubectl conditioner` does."""
        if mode == "drain":
            self.api.write(
                NODES, merged(self.raw, {"metadata": {"annotations": {"baremetal.gpu/reboot-mode": "drain"}}})
            )
        self._set(CONDITIONS[mode], "True", reason=reason, lastTransitionTime=timestamp())

    def withdraw(self):
        for kind in self.conditions.keys() & CONDITIONS.values():
            self._set(kind, "False")

    def cordon(self):
        """Like kubectl, this does nothing to a node that is cordoned."""
        if not self.cordoned:
            self.cordoned_by_admin = self.host.out_by_itself = True
            self.api.write(NODES, merged(self.raw, {"spec": {"unschedulable": True}}))

    def uncordon(self):
        if self.cordoned_by_admin:
            self.cordoned_by_admin = False
            self.api.write(NODES, merged(self.raw, {"spec": {"unschedulable": None}}))

    def _set(self, kind, value, status=None, **fields):
        patch = {"status": {"conditions": [{"type": kind, "status": value, **fields}], **(status or {})}}
        self.api.write(NODES, merged_by_type(self.raw, patch))
