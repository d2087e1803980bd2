"""NVLink, InfiniBand and RoCE, and the PCIe settings between neighbours."""

import json
import time
from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import record
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.outcome import Outcome
from ansible_collections.baremetal.gpu.plugins.module_utils.driver.ensure import Driver
from ansible_collections.baremetal.gpu.plugins.module_utils.health import nvlink, waivers
from ansible_collections.baremetal.gpu.plugins.module_utils.health.request import Request
from ansible_collections.baremetal.gpu.plugins.module_utils.host import rdma
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.serve import Tasks
from builders import B200, H100, M60, T4, V100, gpus, observation
from health_host import DAY, DISABLED, POLLING, Board
from lab import profiles
from lab.guest import smi_report

HGX, CARDS = Board(), Board(4, 0x2331, "NVIDIA H100 PCIe")
MESH = Board(4, 0x1DB1, "Tesla V100-SXM2-16GB")
MODE = "<gpu_virtualization_mode><virtualization_mode>Pass-Through</virtualization_mode></gpu_virtualization_mode>"
DOWN, SLOW, UNSTABLE = "network_port_down", "network_port_slow", "network_port_unstable"


def in_a_guest(query):
    return query.replace("<product_name>", f"{MODE}<product_name>")


def named(board, health):
    return [(each.code, board.addresses.index(each.gpu)) for each in health.findings]


@pytest.mark.parametrize(
    ("board", "active", "expected"),
    [
        (HGX, [18] * 8, []),
        (HGX, [18, 17, 18, 0, 18, 18, 18, 18], [1, 3]),
        (HGX, [0] * 8, []),
        (CARDS, [12, 12, 0, 0], []),
        (CARDS, [12, 12, 8, 8], [2, 3]),
        (MESH, [4, 4, 5, 5], [0, 1]),
    ],
)
def test_links_are_judged_against_the_other_gpus(judge, board, active, expected):
    health = judge(board.case | {"open": False}, query=board.query(), links=board.links(*active))
    assert (named(board, health), health.healthy) == ([("nvlink_degraded", at) for at in expected], True)


def test_a_guests_part_of_a_mesh_and_a_gpu_in_mig_mode_have_fewer_links_by_design(judge):
    assert (
        judge(MESH.case | {"open": False}, query=in_a_guest(MESH.query()), links=MESH.links(4, 4, 5, 5)).findings == []
    )
    query = HGX.query().replace("_mig>Disabled", "_mig>Enabled", 2)
    assert named(HGX, judge(HGX.case, query=query, links=HGX.links(0, *[18] * 7))) == [("mig_without_instances", 0)]


@pytest.mark.parametrize(
    ("name", "count", "others", "days", "is_fault"),
    [
        ("CRC Errors", 65535, 0, 300, True),
        ("Replay Errors", 40, 0, 1, False),
        ("Replay Errors", 5000, 0, 1, True),
        ("Replay Errors", 5000, 0, 20, False),
        ("Effective Errors", 5000, 4000, 1, False),
        ("Link recovery failed events", 12, 0, 1, True),
        ("FEC Errors - 0", 10**12, 0, 1, False),
        ("Tx packets", 10**12, 0, 1, False),
    ],
)
def test_nvlink_counters(machine, name, count, others, days, is_fault):
    machine.uptime = days * DAY
    errors = HGX.listing(f"\t Link 3: {name}: {count if at == 2 else others}\n\n" for at in range(8))
    assert named(HGX, machine.judge(HGX.case, query=HGX.query(), errors=errors)) == [("nvlink_errors", 2)] * is_fault


def test_only_several_gpus_with_nvlink_are_asked_about_it():
    hosts = [(H100, H100), (V100, V100), (B200, B200), (H100,), (T4, T4), (M60, M60), (0x26B9, 0x26B9)]
    assert [nvlink.is_possible(gpus(*each)) for each in hosts] == [True] * 3 + [False] * 4


def test_real_nvlink_listings(shared_data):
    paths = (shared_data / f"verification/azurehpc-health-checks/{name}_nvlink_status.txt" for name in ("good", "bad"))
    found = nvlink.states("\n".join(path.read_text() for path in paths))
    assert list(found.values()) == [dict.fromkeys(range(12), True), {}]


@pytest.mark.parametrize(("profile", "active"), [("h100x8", 0), ("hgx-h100", 18), ("hgx-b200", 18), ("gb200", 18)])
def test_the_labs_hosts_have_sound_links(judge, profile, active):
    lab = profiles.machine(profile, False)
    lab.switches, listed = "", dict(enumerate(lab.gpus))
    links, errors = (smi_report.nvlink(lab, listed, each) for each in (False, True))
    assert [sum(each.values()) for each in nvlink.states(links).values()] == [active] * len(listed)
    assert len(list(nvlink.counters(errors))) == 3 * active * len(listed)
    case = HGX.case | {"gpus": {gpu.address: f"{gpu.device_id:x}" for gpu in lab.gpus}}
    assert judge(case, query=smi_report.xml(lab, listed, case["driver"]), links=links, errors=errors).findings == []


def test_the_user_can_raise_a_degraded_link_and_still_waive_it(machine):
    machine.ports()
    machine.port(0, POLLING)
    given = {"query": HGX.query(), "links": HGX.links(17, *[18] * 7)}
    assert [each.severity for each in machine.judge(HGX.case, **given).findings] == ["warning"] * 2
    assert [each.fatal for each in machine.judge(HGX.case, **given, link_severity="fatal").findings] == [True] * 2
    waived = [waivers.Waiver(code, "known") for code in (DOWN, "nvlink_degraded")]
    assert machine.judge(HGX.case, **given, link_severity="fatal", waived=waived).healthy
    options = {"timeout": 1, "expected_version": "", "expected_gpus": None, "waivers": [], "link_severity": "fatal"}
    assert Request.from_options(options).link_severity == "fatal"


def seen(machine):
    return [(each.code, each.evidence) for each in machine.judge(HGX.case, query=HGX.query()).findings]


def codes(machine):
    return [code for code, _evidence in seen(machine)]


def set_up(apply=True):
    """Do the driver role's part, and return whether it is a change."""
    driver = SimpleNamespace(record=record.Record(), outcome=Outcome(), apply=apply)
    Driver._remember_ports(driver)
    return bool(driver.outcome.changes)


def accept():
    Tasks(observation(), record.Record(), True, {}).accept_hardware()


@pytest.mark.parametrize(
    ("up", "port", "expected"),
    [
        (7, {"state": POLLING}, [DOWN]),
        (8, {"state": POLLING}, []),
        (4, {"state": POLLING}, []),
        (7, {"state": POLLING, "model": "B"}, []),
        (7, {"state": DISABLED}, []),
        (0, {"state": POLLING, "link_downed": 1}, [DOWN]),
        (2, {"state": ("2: INIT", "5: LinkUp")}, [DOWN]),
        (0, {"state": ("2: INIT", "5: LinkUp")}, []),
        (7, {"rate": 100}, [SLOW]),
        (8, {"rate": 200}, []),
        (7, {"rate": 200, "model": "B"}, []),
        (7, {"link_downed": 255, "symbol_error": 65535}, []),
    ],
)
def test_a_port_with_no_record_is_judged_by_itself_and_its_peers(machine, up, port, expected):
    machine.ports(up)
    machine.port(9, **port)
    assert (codes(machine), record.PATH.exists()) == (expected, False)
    accept()
    assert (codes(machine), set_up()) == ([], False)


def test_ports_are_recorded_once_and_a_loss_stays_until_it_is_accepted(machine):
    assert not set_up()
    machine.ports(2)
    assert (set_up(apply=False), record.PATH.exists()) == (True, False)
    assert (set_up(), set_up()) == (True, False)
    machine.port(0, rate=200, symbol_error=9)
    machine.port(1, POLLING)
    stored = record.PATH.read_text()
    assert (set_up(), codes(machine), record.PATH.read_text()) == (False, [DOWN, SLOW], stored)
    accept()
    assert (set_up(), codes(machine)) == (False, [])
    machine.ports(2)
    assert set_up()
    machine.port(1, POLLING)
    assert codes(machine) == [DOWN]


def test_an_adapter_that_drops_out_is_named_by_its_address_unless_a_pod_has_it(machine):
    machine.ports(3)
    set_up()
    machine.remove_adapter(2)
    machine.port(1, slot=2)
    assert seen(machine) == [(DOWN, "0000:81:00.0 port 1 was up at 400 Gb/s; its adapter is gone.")]
    (machine.device("0000:81:00.0") / "driver").symlink_to("mlx5_core")
    assert seen(machine) == []


def test_a_renumbered_bus_loses_no_port(machine):
    machine.ports(2)
    set_up()
    machine.port(1, slot=7)
    assert (codes(machine), set_up(), len(record.Record().get("ports", rdma.KnownPorts).ports)) == ([], True, 2)


@pytest.mark.parametrize(
    ("counter", "before", "after", "days", "is_fault"),
    [
        ("link_downed", 40, 42, 0, False),
        ("link_downed", 40, 43, 0, True),
        ("link_downed", 40, 45, 20, False),
        ("link_downed", 40, 90, 400, True),
        ("link_downed", 40, 1, 0, False),
        ("link_downed", 40, 6, 0, True),
        ("symbol_error", 0, 50, 0, False),
        ("symbol_error", 0, 5000, 1, True),
    ],
)
def test_counters_are_judged_by_their_growth(machine, monkeypatch, counter, before, after, days, is_fault):
    machine.port(0, **{counter: before})
    set_up()
    machine.port(0, **{counter: after})
    later, machine.uptime = time.time() + days * DAY, 500 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert (set_up(), codes(machine)) == (False, [UNSTABLE] * is_fault)
    accept()
    assert codes(machine) == []


def roce(machine, number, ups=1, flags="0x1003", **port):
    (machine.port(number, layer="Ethernet", **port) / f"net/eth{number}").mkdir(parents=True, exist_ok=True)
    for name, value in {"flags": flags, "carrier_up_count": ups, "carrier_down_count": ups}.items():
        machine.write(f"/sys/class/net/eth{number}/{name}", f"{value}\n")


@pytest.mark.parametrize(
    ("is_recorded", "port", "expected"),
    [
        (False, {"state": DISABLED}, [DOWN]),
        (False, {"state": DISABLED, "ups": 0}, []),
        (False, {"state": DISABLED, "flags": "0x1002"}, []),
        (True, {"state": DISABLED, "ups": 0}, [DOWN]),
        (True, {"rate": 25}, [SLOW]),
        (True, {"ups": 9}, [UNSTABLE]),
    ],
)
def test_roce(machine, is_recorded, port, expected):
    for number in range(4):
        roce(machine, number)
    assert not is_recorded or set_up()
    roce(machine, 3, **port)
    assert codes(machine) == expected


@pytest.mark.parametrize(
    ("table", "routes"),
    [
        (
            "route",
            "eth4\t00000000\t0100000A\t0003\t0\t0\t900\t00000000\t0\nbond0\t00000000\t0100000A\t0003\t0\t0\t100\t00000000\t0\n",
        ),
        ("ipv6_route", f"{'0' * 32} 00 {'0' * 32} 00 fe8{'0' * 29} 00000400 00000001 00000000 00000003    bond0\n"),
    ],
)
def test_management_and_virtual_ports_are_not_watched(machine, table, routes):
    roce(machine, 0)
    machine.write("/sys/class/net/bond0/lower_eth0")
    machine.write(f"/proc/net/{table}", routes)
    roce(machine, 1, rate=25)
    (machine.port(2) / "physfn").symlink_to("../0000:80:00.0")
    (machine.port(3, rate=100) / "vpd").write_text("SMDL=SW_MNG")
    roce(machine, 4)
    set_up()
    assert list(record.Record().get("ports", rdma.KnownPorts).ports) == ["0000:84:00.0 port 1"]
    for number in (0, 1):
        roce(machine, number, state=DISABLED)
    for number in (2, 3):
        machine.port(number, POLLING, link_downed=1)
    assert codes(machine) == []


def test_a_real_hosts_ports(machine, shared_data):
    for path, text in json.loads(
        (shared_data / "verification/gpud/sys-class-infiniband-h100.json").read_text()
    ).items():
        machine.write(f"/sys/class/infiniband/{path}", text)
    assert [port.rate for port in rdma.ports()] == [400] * 8 + [200]
    assert (codes(machine), set_up(), codes(machine)) == ([], True, [])


ROOT, UPSTREAM, LEFT, RIGHT = "0000:00:01.0", "0000:01:00.0", "0000:02:00.0", "0000:02:01.0"


@pytest.fixture
def switched(machine):
    """Two GPUs beneath one PCIe switch. The root port's ACS is of no concern."""
    for address, port in zip(CARDS.addresses, (LEFT, RIGHT), strict=False):
        machine.device(address, ROOT, UPSTREAM, port)
    machine.acs(ROOT, 0x1D)
    return machine


@pytest.mark.parametrize(
    ("control", "iommu", "words"),
    [(0, "identity", None), (0x1, "", None), (0x5D, "", None), (0x1D, "identity", LEFT), (0, "DMA-FQ", "IOMMU")],
)
def test_settings_between_neighbours(switched, control, iommu, words):
    switched.acs(LEFT, control)
    for address in CARDS.addresses:
        switched.write(f"/sys/bus/pci/devices/{address}/iommu_group/type", iommu)
    found = switched.judge(CARDS.case, query=CARDS.query(), link_severity="fatal").findings
    assert [(each.code, each.fatal, words in each.evidence) for each in found] == [
        ("peer_traffic_hindered", False, True)
    ] * bool(words)
    assert not any(CARDS.addresses[2] in each.evidence for each in found)


def test_acs_is_no_fault_in_a_guest_on_its_host_or_where_nothing_crosses_it(switched):
    switched.acs(LEFT, 0x1D)
    assert switched.judge(CARDS.case, query=in_a_guest(CARDS.query())).findings == []
    assert switched.judge(CARDS.case | {"passed": CARDS.addresses[3:]}, query=CARDS.query(3)).findings == []
    assert codes(switched) == []
    switched.device("0000:80:00.0", ROOT, UPSTREAM, "0000:02:02.0")
    switched.port(0)
    assert codes(switched) == ["peer_traffic_hindered"]
    switched.write("/proc/cpuinfo", "flags\t\t: fpu hypervisor avx\n")
    assert codes(switched) == []
