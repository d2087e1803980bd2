"""A host's kernels, its boot loader, and the updates that its mirror offers."""

from dataclasses import replace

from ansible_collections.baremetal.gpu.plugins.module_utils.basics import serial
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal, finding
from ansible_collections.baremetal.gpu.plugins.module_utils.updates import model, trial
from ansible_collections.baremetal.gpu.plugins.module_utils.updates.model import Update

OLD_KERNEL, NEW_KERNEL = "6.8.0-60-generic", "6.8.0-64-generic"
IMAGE = f"linux-image-{NEW_KERNEL}"


class Kernels:
    def __init__(self, host):
        self.host, self.running, self.installed, self.boots = host, OLD_KERNEL, [OLD_KERNEL], []
        self.pinned = self.once = ""
        self.panics, self.without_gpus, self.breaks_off = set(), set(), False
        self.packages, self.mirror = {"openssl": "1"}, {"openssl": "2", IMAGE: "1"}

    @property
    def default(self):
        return self.pinned or max(self.installed)

    def next_kernel(self, _running):
        return self.once or self.default

    def obstacle(self, _running):
        return ""

    def hold(self, kernel):
        self.pinned = kernel

    def arm(self, kernel):
        self.once = kernel

    def disarm(self):
        self.once = ""

    def accept(self, kernel):
        assert (self.running, self.host.is_fit) == (kernel, True), f"{kernel} becomes the default untried"
        self.pinned = self.once = ""

    def boot(self):
        self.running, self.once = self.once or self.default, ""
        self.boots.append(self.running)
        if self.running in self.panics:
            assert self.default != self.running, f"{self.host.name} never comes back"
            self.boot()

    def install(self):
        """Return why it failed, if it did."""
        record = self.host.record
        if not (update := model.recorded(record).staged):
            return None
        if update.kernel:
            trial.hold(self.running, record)
            self.installed.append(update.kernel)
        if self.breaks_off:
            model.save(record, replace(model.recorded(record), partial=True))
            return finding("update_failed", "Seen in the model.")
        self.packages |= update.packages
        model.save(record, replace(model.recorded(record), staged=None, partial=False))
        return None


def os_updates(host, options):
    kernels, stored, frozen = host.kernels, model.recorded(host.record), options["versions"]
    if stored.staged and frozen and stored.staged.packages.items() <= frozen.items():
        return serial.dump({"changed": False, "update": stored.staged, "findings": []})
    offered = (kernels.mirror if frozen is None else frozen) if options["policy"]["scope"] != "none" else {}
    due = {name: each for name, each in offered.items() if kernels.packages.get(name) != each}
    if NEW_KERNEL in options["failed"]:
        due.pop(IMAGE, None)
    if not due.items() <= kernels.mirror.items():
        raise Refusal("update_unavailable", "Seen in the model.")
    update = Update(due, kernel=NEW_KERNEL if IMAGE in due else "", trial=True)
    if options["download"]:
        model.save(host.record, replace(stored, staged=update if update.has_work else None))
    return serial.dump({"changed": options["download"], "update": update, "findings": []})
