"""What a release stored opens whole, and what today's code stores can be read by that release's Slurm programs."""

import json
from functools import cache

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import record, serial
from ansible_collections.baremetal.gpu.plugins.module_utils.containerd import journal
from ansible_collections.baremetal.gpu.plugins.module_utils.slurm import reboot_request
from jsonschema import Draft202012Validator
from model.world import fleet

from contract import formats, goldens, histories
from contract.formats import CONFIGMAPS, Slot, ledger, lock, node_marks, nodepool
from contract.records import SECTIONS

pytestmark = pytest.mark.parametrize("release", goldens.RELEASES)
# Each run writes these parts of a NodePool's status anew.
DERIVED = ("nodes", "conditions", "observedGeneration")


def snapshots(release):
    return [state for name in histories.HISTORIES for state in histories.unpacked(release, name)[0].values()]


def sample(release, name):
    return goldens.read(release, "formats")[name]


def distinct(values):
    return list({json.dumps(each): each for each in values}.values())


def records_of(states):
    return distinct(each for state in states for each in histories.records_in(state).values())


@cache
def stages_of_today(name):
    return histories.play(histories.HISTORIES[name])[0]


def test_formats_reports_labels_and_annotations_are_still_written_with_every_key(release, tmp_path):
    assert goldens.lost(goldens.read(release, "formats"), formats.written(tmp_path)) == []


def test_a_hosts_record_opens_whole(release, tmp_path):
    path = tmp_path / "record.json"
    for stored in [sample(release, "record.json"), *records_of(snapshots(release))]:
        path.write_text(json.dumps(stored))
        opened = record.Record(path)
        sections = {name: serial.dump(opened.get(name, cls)) for name, cls in SECTIONS.items()}
        assert goldens.lost(stored, {"format": record.FORMAT, **sections}) == []


def test_a_node_pool_opens_whole(release):
    pools = [state[histories.POOL] for state in snapshots(release) if histories.POOL in state]
    for stored in distinct([{"metadata": {"name": "default"}, **sample(release, "NodePool")}, *pools]):
        status = {key: value for key, value in stored["status"].items() if key not in DERIVED}
        assert goldens.lost(status, nodepool.to_json(nodepool.from_json(stored))) == []


def test_the_slots_open_whole(release):
    texts = [state[histories.SLOTS]["data"]["slots.json"] for state in snapshots(release) if histories.SLOTS in state]
    with fleet(size=1) as world:
        for text in distinct([json.dumps(sample(release, "slots.json")), *texts]):
            world.api.write(CONFIGMAPS, {"metadata": {"name": "baremetal-gpu-slots"}, "data": {"slots.json": text}})
            slots = {key: serial.load(Slot, each) for key, each in ledger.read(world.api).slots.items()}
            assert goldens.lost(json.loads(text)["slots"], serial.dump(slots)) == []


def test_the_containerd_journal_opens_whole(release, tmp_path):
    stored = sample(release, "config.toml.baremetal-gpu.json")
    (tmp_path / "config.toml.baremetal-gpu.json").write_text(json.dumps(stored))
    assert goldens.lost(stored["journal"], serial.dump(journal.read(str(tmp_path / "config.toml")))) == []


def test_slurms_request_stays_open_for_its_boot(release, tmp_path, monkeypatch):
    monkeypatch.setattr(reboot_request, "PATH", tmp_path / "slurm-reboot.json")
    reboot_request.PATH.write_text(sample(release, "slurm-reboot.json"))
    assert reboot_request.is_open(formats.BOOT_ID)
    assert not reboot_request.is_open("another boot")


def test_the_helm_lock_holds_until_it_expires(release):
    stored = sample(release, "helm lock")
    with fleet(size=1) as world:
        world.api.write(CONFIGMAPS, {"metadata": {"name": "baremetal-gpu-helm-lock", "uid": "old"}, "data": stored})
        world.now = int(stored["expires"]) - 20
        with lock.held(world.api, "a later run", 600):
            assert 0 < world.now - int(stored["expires"]) < 10


def test_a_node_that_the_operator_was_kept_off_is_readmitted(release):
    with fleet(size=1) as world:
        world[0].node.raw["metadata"].update(sample(release, "Node labels and annotations"))
        assert node_marks.readmission(formats.node_of(world))["metadata"] == {
            "labels": {"nvidia.com/gpu.deploy.operands": None},
            "annotations": {"baremetal.gpu/operator-kept-off": None},
        }


@pytest.mark.parametrize("name", ["rollout-parked", "rollout-unbuildable", "reboot-drain", "reboot-immediate"])
def test_the_slurm_programs_of_a_release_can_read_todays_records(release, name):
    """They stay on a host until the next site.yml, and tell from the phase whether it is under maintenance."""
    validator = Draft202012Validator({"properties": goldens.read(release, "record-schema")})
    phases = {each["operation"]["phase"] for each in records_of(snapshots(release)) if "operation" in each}
    written = records_of(stages_of_today(name).values())
    assert [error.message for each in written for error in validator.iter_errors(each)] == []
    assert set() < {each["operation"]["phase"] for each in written if "operation" in each} <= phases


def test_a_maintenance_marks_its_node_and_its_pool_with_the_same_keys(release):
    def marks(stages):
        nodes = [each for state in stages.values() for path, each in state.items() if "/nodes/gpu-" in path]
        found = {name for node in nodes for name in node["metadata"]["labels"]}
        found |= {each["type"] for node in nodes for each in node["status"]["conditions"]}
        for name, text in (pair for node in nodes for pair in node["metadata"]["annotations"].items()):
            found |= {f"{name} {key}" for key in json.loads(text)} if text.startswith("{") else {name}
        for status in (state[histories.POOL]["status"] for state in stages.values() if histories.POOL in state):
            found |= {*status, *status.get("nodes", {}), *(each["type"] for each in status["conditions"])}
        return found

    for name in ("rollout-parked", "reboot-drain", "reboot-immediate"):
        assert marks(histories.unpacked(release, name)[0]) - marks(stages_of_today(name)) == set()
