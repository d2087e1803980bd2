import base64
import hashlib
import json

from ansible_collections.baremetal.gpu.plugins.module_utils.basics import serial
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.operation import Operation
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster import ledger
from ansible_collections.baremetal.gpu.plugins.plugin_utils.maintenance import recovery
from ansible_collections.baremetal.gpu.plugins.plugin_utils.maintenance.policy import Policy
from ansible_collections.baremetal.gpu.plugins.plugin_utils.maintenance.slots import Allotment, Member, Slot
from hypothesis import given
from hypothesis import strategies as st
from model.world import fleet

NAMES = st.sampled_from("abcde")


def test_control_plane_nodes_go_one_at_a_time_whatever_the_limit():
    operation, policy = Operation("1", "reboot", "r", "b"), Policy(max_unavailable="100%")
    members = [
        Member(name, name[0], name, control_plane=name != "a2", operation=operation, policy=policy)
        for name in ("a1", "a2", "b1")
    ]
    allotment = Allotment({}, members, [])
    *granted, refused = map(allotment.grant, members)
    assert (granted, refused.blocker) == ([None, None], "control-plane node a1, which is out of service")


def test_ten_thousand_slots_fit_one_config_map_and_a_few_are_plain_text_again():
    def slot(number):
        noise = hashlib.sha256(str(number).encode()).hexdigest()
        host = f"gpu-{number:05}-{noise[:12]}"
        holder = "AWX job 123456, since 2027-01-15T08:00:17Z (2975d2)"
        return f"{host}.rack.example.com", Slot(host, "train", noise[32:], 1, holder=holder, expires=number)

    def stored():
        return world.api.folders[ledger.FOLDER][ledger.NAME]

    slots = dict(map(slot, range(10_000)))
    with fleet(size=1) as world:
        ledger.write(world.api, ledger.read(world.api), slots)
        size = len(stored()["data"][ledger.KEY]) + len(base64.b64decode(stored()["binaryData"][ledger.PACKED_KEY]))
        assert (size < 2**20, ledger.read(world.api).slots) == (True, serial.dump(slots))
        ledger.write(world.api, ledger.read(world.api), few := dict([slot(1)]))
        assert json.loads(stored()["data"][ledger.KEY]) == {"format": 1, "slots": serial.dump(few)}
        assert "binaryData" not in stored()


@given(st.dictionaries(NAMES, st.tuples(NAMES, st.booleans())), st.lists(NAMES, unique=True), st.permutations("abcde"))
def test_tidying_leaves_each_host_that_had_a_slot_one_and_no_live_run_loses_any(held, hosts, order):
    slots = {key: Slot(host, "p", key, 1, expires=2 * live) for key, (host, live) in held.items()}
    keys = dict(zip(hosts, order, strict=False))
    result = recovery.tidied(slots, keys, lambda _key, _slot: False, now=1)
    assert all(result[key] == slot for key, slot in slots.items() if slot.expires)
    assert all(keys.get(slot.host, key) in result for key, slot in slots.items() if not slot.expires)
    assert all(key == keys.get(slot.host, key) for key, slot in result.items() if not slot.expires)
