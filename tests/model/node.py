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
        self.name, self.resources = f"{host.name}.example", {"nvidia.com/gpu": 1}
        self.world.nodes[self.name] = self
        self._register(
            {
                "labels": {"baremetal.gpu/managed": "true", "baremetal.gpu/pool": "default"},
                "annotations": {"baremetal.gpu/host": json.dumps({"format": 1, "name": host.name})},
            }
        )
        self.report(gpus=1)

    @property
    def exists(self):
        return self.name in self.api.folders[NODES]

    @property
    def raw(self):
        return self.api.folders[NODES].get(self.name) or {"spec": {}, "status": {"conditions": []}}

    @property
    def cordoned(self):
        return bool(self.raw["spec"].get("unschedulable"))

    @property
    def conditions(self):
        return {each["type"]: each["status"] for each in self.raw["status"]["conditions"]}

    @property
    def offers_gpus(self):
        status = self.raw["status"]
        is_current = self.conditions.get("Ready") == "True" and status["nodeInfo"]["bootID"] == self.host.boot_id
        return is_current and status["allocatable"].get("nvidia.com/gpu") != "0"

    def report(self, gpus):
        info = {"systemUUID": self.host.name, "bootID": self.host.boot_id}
        offered = dict.fromkeys(self.raw["status"].get("allocatable", {}), "0")  # A kubelet forgets no resource.
        offered |= {name: str(gpus * count) for name, count in self.resources.items()}
        self._set("Ready", "True", {"nodeInfo": info, "allocatable": offered})

    def delete(self):
        """Its kubelet registers it again at its next start, with none of its marks."""
        self.cordoned_by_admin = False
        self.host.out_by_itself |= not self.world.referee.is_taken(self.host)
        self.api.folders[NODES].pop(self.name, None)

    def forget_marks(self):
        """As on a node that no run has seen yet."""
        self._register({})
        self.report(gpus=0)

    def heartbeat(self):
        if self.host.up and self.exists:
            self.api.write(NODES, merged(self.raw, {"status": {"heartbeat": self.world.now}}))

    def on_boot(self):
        """The kubelet comes first, and offers no GPU until the device plugin has registered."""
        self.host.later(self.world.random.uniform(1, 10), self._start_kubelet)
        self.host.later(self.world.random.uniform(10, 30), lambda: self.report(gpus=int(self.host.driver_works)))

    def on_silence(self):
        self.host.later(GRACE_PERIOD, lambda: self._set("Ready", "Unknown"))

    def on_update(self, old, new):
        """Called for each write of the collection's, just before it is stored."""
        was, cordoned = (bool(each["spec"].get("unschedulable")) for each in (old, new))
        if cordoned and not was and self.job_races_cordon:
            self.job_races_cordon = False
            self.host.start_job(120)
        self.world.after(3, self.host.sickness.follow_labels)
        self.world.referee.node_written(self.host, was, cordoned, new["metadata"].get("annotations", {}))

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
        if self.exists and not self.cordoned:
            self.cordoned_by_admin = self.host.out_by_itself = True
            self.api.write(NODES, merged(self.raw, {"spec": {"unschedulable": True}}))

    def uncordon(self):
        if self.cordoned_by_admin:
            self.cordoned_by_admin = False
            self.api.write(NODES, merged(self.raw, {"spec": {"unschedulable": None}}))

    def _register(self, metadata):
        metadata = {"name": self.name, "uid": self.name, **metadata}
        self.api.write(NODES, {"metadata": metadata, "spec": {}, "status": {"conditions": []}})

    def _start_kubelet(self):
        if not self.exists:
            self._register({})
        self.report(gpus=0)

    def _set(self, kind, value, status=None, **fields):
        if not self.exists:
            return
        patch = {"status": {"conditions": [{"type": kind, "status": value, **fields}], **(status or {})}}
        self.api.write(NODES, merged_by_type(self.raw, patch))
