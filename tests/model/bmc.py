"""A host's BMC. Like sushy-emulator's and real ones, it accepts a request at once and acts on it seconds later."""

from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power import identity
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power.identity import Identity
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power.server import Entry, Log

VARIABLES = {
    "gpu_maintenance_bmc_address": "https://bmc.invalid",
    "gpu_maintenance_bmc_username": "operator",
    "gpu_maintenance_bmc_password": "the model's password",
}
DGX = ["On", "ForceOff", "GracefulShutdown", "ForceRestart"]


class Bmc:
    def __init__(self, host):
        self.host, self.world, self.serial = host, host.world, host.name
        self.offered, self.requests, self.is_on = list(DGX), [], True
        self.away_until = self.updating_until = 0
        self.ignored, self.turned_down, self.loses_replies = set(), set(), False

    def call(self):
        self.world.in_transit(0.3)
        if self.world.now < self.away_until:
            raise Refusal("bmc_unreachable", "Connection timed out.")

    def reset(self, kind):
        assert kind in self.offered
        assert self.world.now >= self.updating_until, f"{kind} hits a firmware update"
        assert self.serial == self.host.name, f"{kind} hits another machine"
        self.requests.append(kind)
        self.world.effects.append(self.world.moments)
        if kind in self.turned_down:
            raise Refusal("power_cycle_failed", f"It answers {kind} with HTTP 400.")
        if kind == "GracefulShutdown" and self.host.up and kind not in self.ignored:
            self.host.going_down = True
            self.host.later(self.world.random.uniform(5, 40), self._switch_off)
        elif kind != "GracefulShutdown" and kind not in self.ignored:
            acts = {"On": self._switch_on, "ForceOff": self._switch_off}
            self.world.after(self.world.random.uniform(1, 11), acts.get(kind, self.host.power_cycle))

    def _switch_off(self):
        if self.is_on:
            self.world.referee.disrupted(self.host, "a loss of power")
            self.is_on = False
            self.host.hangs += 1
            self.host._restart()

    def _switch_on(self):
        if not self.is_on:
            self.is_on = True
            self.host.power_cycle()


class Server:
    """Stands in for power.redfish.System. The model's hosts share their variables, so the UUID picks the BMC."""

    boot_progress = "MemoryInitializationStarted"

    def __init__(self, world, account, host):
        self._bmc = bmc = world.hosts[host.uuid].bmc
        bmc.call()
        self.identity, self.power = Identity("", bmc.serial), "On" if bmc.is_on else "Off"
        identity.position(host, [self.identity], account.address)
        bmc.call()

    def reset_types(self):
        return self._bmc.offered

    def reset(self, kind):
        began = self._bmc.world.now
        self._bmc.call()
        if self._bmc.world.now - began > 120:  # No connection lasts that long, so the request never arrives.
            raise Refusal("bmc_unreachable", "Connection timed out.")
        self._bmc.reset(kind)
        self._bmc.call()
        if self._bmc.loses_replies:
            raise Refusal("bmc_unreachable", "Read timed out.")

    def firmware_update(self):
        self._bmc.call()
        return "its update service is busy" if self._bmc.world.now < self._bmc.updating_until else ""

    def logs(self, _most, _deadline):
        yield Log("SEL", [Entry("7", "2020-01-01", "Critical", "A bus fatal error was detected.")])
