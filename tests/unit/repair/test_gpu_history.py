"""The GPUs' history, from readings, verdicts and attempts."""

import json
from dataclasses import replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import record, serial
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import finding
from ansible_collections.baremetal.gpu.plugins.module_utils.health import counters, smi_xml
from ansible_collections.baremetal.gpu.plugins.module_utils.health.assess import Gpu, Health
from ansible_collections.baremetal.gpu.plugins.module_utils.host.pci import PciGpu
from ansible_collections.baremetal.gpu.plugins.module_utils.repair import history as histories
from ansible_collections.baremetal.gpu.plugins.module_utils.repair import noting, offenders
from ansible_collections.baremetal.gpu.plugins.module_utils.repair.history import KEPT, Attempt, GpuHistory
from ansible_collections.baremetal.gpu.plugins.module_utils.verify.model import Device, Measurement, Verdict
from ansible_collections.baremetal.gpu.plugins.plugin_utils.reports import gpu_history
from builders import H100, observation
from hypothesis import given, seed, settings
from hypothesis import strategies as st

A, B, C = SLOTS = "0000:1a:00.0", "0000:ca:00.0", "0000:db:00.0"
DAY, START = 86_400, 1_800_000_000
BOTH = {A: "one", B: "two"}


def reading(cards, *found, on_pci=None, serials=None, counts=None):
    listed = [
        Gpu(slot, "H100", f"GPU-{name}", (serials or {}).get(name, f"SN-{name}"), 1, None, "900", "96", counts or {})
        for slot, name in cards.items()
    ]
    host = observation([PciGpu(each, H100, "nvidia") for each in (cards if on_pci is None else on_pci)])
    return Health(not found, "580", listed, list(found)), host


def read(history, day, cards, *found, **more):
    return noting.after(history, *reading(cards, *found, **more), START + int(day * DAY))


def probe(history, day, cards, *found, outcome="right"):
    devices = [Device(f"GPU-{name}", "H100", slot, 0, outcome) for slot, name in cards.items()]
    measured = Measurement("quick", START + int(day * DAY), "digest", "580", "6.8", devices)
    return noting.after_test(history, Verdict("failed" if found else "passed", measured, list(found)))


def xid(slot=B):
    return finding("xid", "Xid 119.", gpu=slot)


def codes(history, day):
    return [(each.code, each.gpu) for each in offenders.findings(history, START + day * DAY)]


def failing(times):
    history = read(GpuHistory(), 0, BOTH)
    for day in range(1, times + 1):
        history = read(read(history, day, BOTH, xid()), day + 0.5, BOTH)
    return history


def test_a_card_that_is_off_the_bus_keeps_its_identity_and_its_fault_counts_once():
    history = read(GpuHistory(), 0, BOTH)
    for day in (1, 2, 3):
        history = read(history, day, {A: "one"}, finding("gpu_missing", "Gone.", gpu=B))
    card = history.card_at(B)
    assert (card.serial, card.part_number, card.vbios) == ("SN-two", "900", "96")
    assert [(each.code, each.at, each.ended) for each in card.faults] == [("gpu_missing", START + DAY, 0)]
    assert read(history, 4, BOTH).card_at(B).faults[0].ended == START + 4 * DAY


def test_a_fault_ends_only_on_evidence():
    sick = read(GpuHistory(), 0, BOTH, xid())
    assert not read(sick, 1, {}, on_pci=[A, B]).card_at(B).faults[0].ended
    assert not read(sick, 1, BOTH, finding("check_incomplete", "No log.")).card_at(B).faults[0].ended


def test_warnings_and_mistakes_in_the_configuration_are_no_faults_but_a_waived_fault_is():
    harmless = finding("xid_application", "Xid 13.", gpu=B), finding("cdi_spec_stale", "Old.")
    history = read(GpuHistory(), 0, BOTH, *harmless, replace(xid(A), waived="known"))
    assert (history.faults, history.card_at(B).faults, len(history.card_at(A).faults)) == ([], [], 1)


def test_three_incidents_in_ninety_days_make_a_repeat_offender():
    assert codes(failing(2), 4) == []
    assert codes(failing(3), 4) == [("gpu_repeat_offender", B)]
    assert codes(failing(3), 92) == []


def test_the_symptoms_of_one_event_are_one_incident():
    history = read(GpuHistory(), 0, BOTH, xid(), finding("ecc_uncorrectable", "Two.", gpu=B))
    history = read(history, 1, BOTH, finding("memory_repair_pending", "Yes.", gpu=B))
    assert (len(history.card_at(B).faults), len(offenders.incidents(history.card_at(B), START + DAY))) == (3, 1)


def test_a_fault_that_returns_after_a_cure_counts_again_with_no_reading_between():
    history = GpuHistory()
    for day in range(3):
        attempt = Attempt(f"try {day}", "reset", START + day * DAY + 60, "xid", [B])
        history = read(history, day, BOTH, xid()).with_attempt(attempt).with_attempt(replace(attempt, outcome="cured"))
    (found,) = offenders.findings(history, START + 3 * DAY)
    assert "has failed 3 times" in found.evidence
    assert "Tried: 3 x reset." in found.evidence
    assert (history.attempts_on(A), history.attempts_on(None)) == ([], [])


def test_a_replacement_starts_clean_and_is_untested_until_the_probe_judges_it():
    attempt = Attempt("last", "replace", START, "xid", [B])
    swapped = {A: "one", B: "new"}
    history = read(failing(3).with_attempt(attempt), 5, swapped).with_attempt(replace(attempt, outcome="cured"))
    assert (history.card_at(B).faults, history.attempts_on(B), codes(history, 5)) == ([], [], [("gpu_replaced", B)])
    assert [(each.uuid, len(each.faults)) for each in history.cards if each.removed] == [("GPU-two", 3)]
    assert codes(probe(history, 6, swapped, outcome="not_run"), 6) == [("gpu_replaced", B)]
    assert codes(probe(history, 6, swapped), 6) == []


def test_a_card_that_comes_back_is_known_in_any_slot():
    history = read(read(failing(1), 5, {A: "one", B: "new"}), 30, {A: "two", B: "new"})
    assert ("gpu_returned", A) in codes(history, 30)


@pytest.mark.parametrize("serials", [{"one": None, "two": None}, {"one": "board", "two": "board"}])
def test_cards_are_followed_by_uuid_when_the_bus_is_renumbered(serials):
    history = read(read(GpuHistory(), 0, BOTH, xid(), serials=serials), 1, {B: "one", C: "two"}, serials=serials)
    assert [(each.address, len(each.faults), each.untested) for each in history.cards] == [(B, 0, False), (C, 1, False)]


def test_a_card_that_never_answered_keeps_its_past_unless_it_was_to_be_replaced():
    dead = read(GpuHistory(), 0, {A: "one"}, finding("gpu_missing", "Gone.", gpu=B), on_pci=[A, B])
    assert (len(read(dead, 1, BOTH).card_at(B).faults), codes(read(dead, 1, BOTH), 1)) == (1, [])
    swapped = read(dead.with_attempt(Attempt("last", "replace", START, "gpu_missing", [B])), 1, BOTH)
    assert (swapped.card_at(B).faults, codes(swapped, 1)) == ([], [("gpu_replaced", B)])


def test_only_the_probe_ends_a_fault_that_it_found():
    history = probe(
        read(GpuHistory(), 0, BOTH), 1, BOTH, replace(finding("gpu_slow", "Half.", gpu=B), severity="fatal")
    )
    assert [each.tests[0].status for each in history.cards] == ["passed", "failed"]
    assert not read(history, 2, BOTH).card_at(B).faults[0].ended
    assert probe(history, 2, BOTH).card_at(B).faults[0].ended


def test_a_growing_counter_keeps_its_first_sample_and_about_one_a_day():
    history = GpuHistory()
    for hour in range(24 * 30):
        history = read(history, hour / 24, {A: "one"}, counts={"ecc_corrected": hour + 1})
    values = [each.values["ecc_corrected"] for each in history.card_at(A).counters]
    assert (len(values), values[0], values[-1]) == (KEPT, 1, 720)
    assert values[1] < 720 - 24 * 10


def test_counters_are_read_from_both_generations_of_the_report():
    xml = (
        "<nvidia_smi_log><gpu id='0000:1a:00.0'><product_name>x</product_name><ecc_errors><aggregate>"
        "<single_bit><total>5</total></single_bit><sram_uncorrectable_parity>1</sram_uncorrectable_parity>"
        "<sram_uncorrectable_secded>2</sram_uncorrectable_secded><dram_uncorrectable>N/A</dram_uncorrectable>"
        "</aggregate></ecc_errors></gpu></nvidia_smi_log>"
    )
    assert counters.of(smi_xml.parse(xml).gpus[0]) == {"ecc_corrected": 5, "sram_uncorrectable": 3}


def returned(old, answering_there, new):
    histories = {"old": old, "new": new}
    answering = {"old": answering_there, "new": {each.uuid for each in new.fitted}}
    return {
        name: [each.gpu for each in found] for name, found in gpu_history.returned(histories, answering, START).items()
    }


def test_a_failed_card_is_recognised_in_another_host_but_a_sound_one_is_not():
    there = read(GpuHistory(), 9, {A: "two", B: "one", C: "other"})
    assert returned(failing(1), set(), there) == {"new": [A]}
    assert returned(failing(1), {"GPU-one", "GPU-two"}, there) == {}


def test_a_serial_number_recognises_a_board_only_where_the_uuid_is_gone():
    board = {"two": "SN-two", "twin": "SN-two", "mended": "SN-two"}
    assert returned(failing(1), set(), read(GpuHistory(), 9, {A: "twin", B: "two"}, serials=board)) == {"new": [B]}
    assert returned(failing(1), set(), read(GpuHistory(), 9, {A: "mended"}, serials=board)) == {"new": [A]}


def test_remembering_waits_for_no_lock_and_writes_only_news(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "PATH", tmp_path / "record.json")
    monkeypatch.setattr(record, "LOCK", tmp_path / "lock")
    monkeypatch.setattr(record, "require_root", lambda: None)
    with record.opened(writable=True):
        noting.remember(*reading(BOTH), START)
    assert not record.PATH.exists()
    noting.remember(*reading(BOTH), START)
    written = record.PATH.stat().st_ino, record.PATH.stat().st_mtime_ns
    noting.remember(*reading(BOTH), START + DAY)
    assert (record.PATH.stat().st_ino, record.PATH.stat().st_mtime_ns) == written
    assert len(histories.recorded(record.Record()).fitted) == 2


STEPS = st.tuples(
    st.lists(st.integers(0, 30).map(str), max_size=3, unique=True),
    st.permutations(SLOTS),
    st.lists(st.sampled_from([*SLOTS, None]), max_size=2),
    st.sampled_from(["", "reset", "replace"]),
)


@seed(1)
@settings(max_examples=40, deadline=None, database=None)
@given(st.lists(STEPS, max_size=40))
def test_any_past_is_bounded_storable_and_settled_by_one_reading(steps):
    history = GpuHistory()
    for day, (names, slots, sick, rung) in enumerate(steps):
        cards, found = dict(zip(slots, names, strict=False)), [xid(each) for each in sick]
        history = read(history, day, cards, *found)
        assert read(history, day + 0.5, cards, *found) == history
        assert {slot: history.card_at(slot).uuid for slot in cards} == {
            slot: f"GPU-{each}" for slot, each in cards.items()
        }
        if rung:
            history = history.with_attempt(Attempt(str(day), rung, START + day * DAY, "xid", list(filter(None, sick))))
        uuids = [each.uuid for each in history.cards if each.uuid]
        assert (len(set(uuids)), len({each.address for each in history.fitted})) == (len(uuids), len(history.fitted))
        assert len(history.cards) <= len(SLOTS) + KEPT
        assert all(len(each.faults) <= KEPT >= len(each.attempts) for each in (history, *history.cards))
    assert serial.load(GpuHistory, json.loads(json.dumps(serial.dump(history)))) == history
