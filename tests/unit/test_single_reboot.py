from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.maintenance import single_reboot
from builders import boot_id


class SlowShutdown:
    def __init__(self):
        self.answers = [boot_id(1), boot_id(1), "System is going down.", "", None, boot_id(2)]

    def call(self, module, arguments):
        if (answer := self.answers.pop(0)) is None:
            raise Refusal("host_unreachable", "No route.")
        started = {"request_id": "", "old_boot_id": boot_id(1), "reason": "", "started": 0}
        return {"host": {"system": {"boot_id": answer}}, "reboot": started}

    def disconnect(self):
        pass


def test_stray_output_during_shutdown_is_no_new_boot(monkeypatch):
    monkeypatch.setattr(single_reboot, "POLL_SECONDS", 0)
    assert single_reboot.reboot(SlowShutdown(), "", "", False, 60, apply=True)["boot_id"] == boot_id(2)
