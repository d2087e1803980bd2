"""The BMC clients against sushy-emulator and ipmi_sim, with a switch in place of a host."""

import multiprocessing
from dataclasses import dataclass, replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.ansible_api import scratch
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power import access, report
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power.identity import Identity
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import Settings
from lab import bmc as bmcs

HOST = Identity("e7b45c00-8909-11eb-8000-3cecef000001", "LAB0001")
OTHER = Identity("e7b45c00-8909-11eb-8000-3cecef000002", "LAB0002")


@dataclass
class Switch:
    name: str = "gpu-01"
    uuid: str = HOST.uuid
    serial: str = HOST.serial
    on: bool = True

    def is_on(self):
        return self.on

    def cut_power(self):
        self.on = False

    shut_down = cut_power

    def switch_on(self):
        self.on = True


@pytest.fixture(autouse=True)
def new_run(monkeypatch, tmp_path):
    monkeypatch.setattr(scratch.constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "*")


@pytest.fixture(scope="module")
def redfish():
    with bmcs.redfish([Switch()]) as bmc:
        yield bmc


@pytest.fixture
def ipmi(monkeypatch):
    with bmcs.ipmi(Switch()) as bmc:
        monkeypatch.setenv("PATH", bmc.environment["PATH"])
        yield bmc


def account(bmc, **changes):
    given = bmc.variables | {f"gpu_maintenance_bmc_{name}": value for name, value in changes.items()}
    return access.named_by(Settings(given, None))


def refusal(login, host=HOST):
    with pytest.raises(Refusal) as caught:
        access.server(login, host)
    assert login.password not in str(caught.value)
    return caught.value.finding


def code(login):
    return refusal(login).code


def test_redfish_is_read(redfish):
    server = access.server(account(redfish), HOST)
    assert (server.power, server.firmware_update()) == ("On", "")
    assert {"On", "ForceOff", "GracefulShutdown"} <= set(server.reset_types())
    assert list(report.read(account(redfish), HOST).firmware.values()) == ["1.00"]
    assert HOST.uuid in report.read(account(redfish), None).system
    assert refusal(account(redfish), OTHER).code == "bmc_mismatch"


def test_a_certificate_is_verified_unless_the_user_says_otherwise(redfish):
    assert code(account(redfish, ca_file="")) == "bmc_untrusted"
    assert access.server(account(redfish, ca_file="", validate_certs=False), HOST).power == "On"


def test_a_wrong_password_is_tried_once_by_all_forks_together(redfish):
    before = redfish.refused_logins()
    with multiprocessing.get_context("fork").Pool(4) as forks:
        assert set(forks.map(code, [account(redfish, password="not-the-password")] * 8)) == {"bmc_login_refused"}
    assert redfish.refused_logins() - before == 1


def test_a_bmc_that_has_gone_is_unreachable():
    with bmcs.redfish([Switch()]) as bmc:
        login = account(bmc, ca_file="")
    found = refusal(login)
    assert (found.code, "Connection refused" in found.evidence) == ("bmc_unreachable", True)


@pytest.mark.slow
def test_ipmi_switches_the_power_and_is_read(ipmi):
    for kind, power in (("GracefulShutdown", "Off"), ("On", "On"), ("ForceOff", "Off")):
        access.server(account(ipmi), HOST).reset(kind)
        assert access.server(account(ipmi), HOST).power == power
    assert [event for _host, event in ipmi.events] == ["shutdown", "on", "off"]
    read = report.read(account(ipmi), HOST)
    assert (read.firmware, read.missing) == ({"BMC": "9.08"}, [])
    assert "Bus Uncorrectable error" in read.logs["SEL"][-1].message
    assert access.server(account(ipmi), HOST).firmware_update() == ""


@pytest.mark.slow
def test_ipmi_is_matched_by_either_name(ipmi):
    for host in (replace(HOST, serial=""), replace(HOST, uuid="")):
        assert access.server(account(ipmi), host).power == "On"
    assert refusal(account(ipmi), OTHER).code == "bmc_mismatch"


@pytest.mark.parametrize("wrong", ["password", "username"])
def test_ipmi_tries_a_wrong_login_once(ipmi, wrong, monkeypatch):
    login = account(ipmi, **{wrong: "not-the-one"})
    assert code(login) == "bmc_login_refused"
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: pytest.fail("It was tried again."))
    assert code(login) == "bmc_login_refused"
