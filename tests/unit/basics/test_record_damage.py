"""The host's record outlives damage, with no backup and no edit."""

import json

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import record
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.record import Record
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.reboot import Reboot

REBOOT = Reboot("1f", "b", "r", 1798185600)
DAMAGE = ["", "\0" * 40, "[]", "{}", '{"format": 1, "rebo', '{"format": 1, "reboot": {"reason": "r"}}']


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "PATH", tmp_path / "record.json")
    Record().put("reboot", Reboot("earlier", "a", "r", 1))
    Record().put("reboot", REBOOT)
    return record.PATH


@pytest.mark.parametrize("text", DAMAGE)
@pytest.mark.parametrize("has_spare", [True, False])
def test_damage_is_reported_and_the_next_write_sets_the_file_aside(path, text, has_spare):
    path.write_text(text)
    if not has_spare:
        path.with_suffix(".json.spare").unlink()
    expected, opened = REBOOT if has_spare else None, Record()
    assert (opened.get("reboot", Reboot), opened.damage.code, path.read_text()) == (expected, "record_damaged", text)
    opened.put_all({})
    mended = Record()
    assert (mended.get("reboot", Reboot), mended.damage) == (expected, None)
    assert path.with_suffix(".json.damaged").read_text() == text


@pytest.mark.parametrize(
    ("text", "spare"), [('{"format": 2}', 1), ('{\n  "format": 2,\n  "dri', 1), ("", 2)], ids=["whole", "cut", "empty"]
)
def test_a_newer_format_is_never_replaced(path, text, spare):
    path.write_text(text)
    path.with_suffix(".json.spare").write_text(json.dumps({"format": spare}))
    with pytest.raises(Refusal, match="has format 2"):
        Record()
