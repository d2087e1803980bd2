import pytest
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


class Inhibited(SlowShutdown):
    def call(self, module, arguments):
        answer = super().call(module, arguments)
        answer["host"]["workload"] = {"details": {"Ana's lock": {"pid": 7, "names": ["ana"], "inhibitor": "3"}}}
        return answer


def test_an_inhibitor_that_stopped_the_reboot_is_named(monkeypatch):
    monkeypatch.setattr(single_reboot, "POLL_SECONDS", 0)
    monkeypatch.setattr(single_reboot, "LONGEST_BLOCKED_SHUTDOWN", 0)
    with pytest.raises(Refusal, match="Ana's lock"):
        single_reboot.reboot(Inhibited(), "", "", False, 60, apply=True)
    assert single_reboot.reboot(Inhibited(), "", "", False, 60, apply=True, excused=["ana"])["rebooted"]
