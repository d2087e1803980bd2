"""The replies of six real BMCs, served on loopback. They hold no logs and no tasks, so those are built here."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.ansible_api import scratch
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power import access, cycle, report
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power.account import Account
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power.identity import Identity

ROOT = "/redfish/v1"
# The host's system, where its serial is, whether it offers PowerCycle, and who owns its hardware log.
BMCS = {
    "dell": ("System.Embedded.1", "SKU", True, "Managers/iDRAC.Embedded.1/Sel"),
    "hpe": ("1", "SerialNumber", False, "Systems/1/IML"),
    "lenovo": ("1", "SerialNumber", False, "Systems/1/SEL"),
    "supermicro": ("1", "SerialNumber", True, "Systems/1/Log1"),
    "nvidia_viking": ("DGX", "SerialNumber", False, "Systems/HGX_Baseboard_0/EventLog"),
    "nvidia_gb200": ("System_0", "SerialNumber", True, "Systems/System_0/SEL"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        reply = self.server.replies.get(self.path.rstrip("/"))
        self.send_response(200 if reply else 404)
        self.end_headers()
        self.wfile.write(json.dumps(reply or {}).encode())

    def do_POST(self):
        self.server.posts.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_arguments):
        pass


@pytest.fixture(params=BMCS)
def bmc(request, shared_data, monkeypatch, tmp_path):
    monkeypatch.setattr(scratch.constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "*")
    system, serial, has_cycle, log = BMCS[request.param]
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies = json.loads((shared_data / f"redfish/{request.param}.json").read_text())
        server.system, server.posts = server.replies[f"{ROOT}/Systems/{system}"], []
        server.host = Identity(server.system["UUID"].lower(), server.system.get(serial) or "")
        server.name, server.has_cycle, server.log = request.param, has_cycle, log
        server.account = Account(f"http://127.0.0.1:{server.server_port}", "operator", "its-password", False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def collection(path, members, **more):
    return {"@odata.id": path, "Members": members, **more}


def test_the_reset_goes_to_the_hosts_own_system_with_a_type_that_it_offers(bmc):
    server = access.server(bmc.account, bmc.host)
    offered = server.reset_types()
    assert ("PowerCycle" in offered, cycle.first_step(offered, os_runs=True)) == (bmc.has_cycle, "shutting_down")
    assert (server.power, server.firmware_update(), bmc.posts) == ("On", "", [])
    server.reset("ForceOff")
    assert bmc.posts == [(bmc.system["Actions"]["#ComputerSystem.Reset"]["target"], {"ResetType": "ForceOff"})]


def test_a_uuid_in_the_other_byte_order_is_the_same(bmc):
    swapped = str(uuid.UUID(bytes=uuid.UUID(bmc.host.uuid).bytes_le))
    assert access.server(bmc.account, Identity(swapped)).power == "On"


def test_another_host_the_gpu_tray_and_a_host_without_identity_are_refused(bmc):
    strangers = [
        Identity(str(uuid.UUID(int=2**100 + 7)), "OTHER123"),
        Identity(),
        Identity(str(uuid.UUID(int=0)), "N/A"),
    ]
    strangers += [
        Identity(each["UUID"]) for path, each in bmc.replies.items() if "Baseboard" in path and "UUID" in each
    ]
    strangers += [Identity("", bmc.system["SKU"])] if bmc.system.get("SKU") and bmc.name != "dell" else []
    strangers += [Identity(bmc.host.uuid, "A-CLONE-1")] if bmc.host.serial else []
    for host in strangers:
        with pytest.raises(Refusal, match="bmc_mismatch"):
            access.server(bmc.account, host)
    assert bmc.posts == []


def test_the_latest_entries_of_the_hardware_log_are_quoted_whatever_its_order_and_clock(bmc):
    owner, _slash, name = f"{ROOT}/{bmc.log}".rpartition("/")
    services = bmc.replies[owner]["LogServices"]["@odata.id"].rstrip("/")
    log, pages = f"{services}/{name}", f"{services}/{name}/Entries"
    entries = [
        {"Id": str(at), "Created": f"20{40 - at}-01-01T00:00:00Z", "Severity": "Critical", "Message": f"event {at}"}
        for at in range(1, 13)
    ]
    entries[-1] |= {"Message": None, "MessageId": "ResourceEvent.1.0.ResourceErrorsDetected", "MessageArgs": ["XID 62"]}
    entries = entries[::-1] if bmc.name == "dell" else entries
    bmc.replies |= {
        services: collection(services, [{"@odata.id": log}]),
        log: {"@odata.id": log, "Id": name, "Entries": {"@odata.id": pages}},
        pages: collection(pages, entries[:6], **{"Members@odata.nextLink": f"{pages}?page=2"}),
        f"{pages}?page=2": collection(pages, entries[6:]),
    }
    said = report.brief(access.server(bmc.account, bmc.host))
    assert "event 9" not in said
    assert said.index("power On") < said.index("event 10") < said.index("event 11") < said.index("XID 62")
    (whole,) = report.read(bmc.account, bmc.host).logs.values()
    assert len(whole) == 12


def test_a_running_firmware_update_is_seen_and_a_finished_one_is_not(bmc):
    service = bmc.replies[ROOT]["Tasks"]["@odata.id"].rstrip("/")
    task = {"Id": "7", "Name": "Firmware Update: BIOS", "TaskState": "Completed"}
    bmc.replies |= {
        service: {"Tasks": {"@odata.id": f"{service}/Tasks"}},
        f"{service}/Tasks": collection(service, [{"@odata.id": f"{service}/Tasks/7"}]),
        f"{service}/Tasks/7": task,
    }
    assert access.server(bmc.account, bmc.host).firmware_update() == ""
    task["TaskState"] = "Running"
    assert "Firmware Update: BIOS" in access.server(bmc.account, bmc.host).firmware_update()
