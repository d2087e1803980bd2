"""The kept package files, and the transactions that use them."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import disks
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal, finding
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.outcome import Outcome
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.record import Record
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance import supplies
from ansible_collections.baremetal.gpu.plugins.module_utils.packages import cache, moves
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.model import (
    Installed,
    PackageSet,
    Plan,
    Transaction,
)
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.moves import Sets
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.pinned import Guard, Pinned

OLD, NEW = (PackageSet(version, {"p": version}, {}) for version in "12")


class Manager:
    """Like dpkg, it leaves a package half configured when its script fails."""

    suffix = ".deb"

    def __init__(self):
        self.state, self.brought, self.failing = {"p": Installed("1", held=True)}, set(), {}
        self.trial = Transaction({}, [])
        self.fetched, self.gone, self.transactions = [], False, 0

    def installed(self):
        return dict(self.state)

    def download(self, packages, folder):
        if self.gone:
            raise Refusal("version_unknown", "It was withdrawn.")
        self.fetched += packages.values()
        for name, version in packages.items():
            (folder / name).write_text(version)
        return {name: folder / name for name in packages}

    def install(self, archives, _names, _removing):
        self.transactions += 1
        version = archives[0].read_text()
        self.state["p"] = Installed(version, complete=version not in self.failing)
        if version in self.failing:
            raise Refusal(self.failing[version], "The script failed.")

    def dry_run(self, *_arguments):
        return self.trial

    def pin_files(self, *_arguments):
        return {}

    def refresh(self):
        pass

    def hold(self, *_arguments):
        pass


@pytest.fixture
def manager():
    return Manager()


@pytest.fixture
def run(tmp_path, monkeypatch, manager):
    """Return what begins a new run on a host that has OLD, with NEW staged."""
    monkeypatch.setattr(cache, "ROOT", tmp_path)
    monkeypatch.setattr(Guard, "space", lambda *_: {str(tmp_path): 1})
    monkeypatch.setattr(supplies.space, "transaction", dict)
    Record(tmp_path / "record").put("toolkit", Sets(OLD, NEW))
    for each in (OLD, NEW):
        cache.Cache("toolkit", ".deb").fill(each, manager)
    manager.fetched.clear()
    return lambda guard=None: Pinned("toolkit", manager, Record(tmp_path / "record"), guard)


def file_of(package_set):
    return cache.Cache("toolkit", ".deb").archives(package_set)["p"]


def refusal_of(work, *arguments):
    with pytest.raises(Refusal) as caught:
        work(*arguments)
    return caught.value.finding


@pytest.mark.parametrize("damaged", [OLD, NEW])
@pytest.mark.parametrize("content", ["", "x"])
def test_a_damaged_file_is_fetched_again_before_the_cordon(run, manager, damaged, content):
    file_of(damaged).write_text(content)
    supplies.check_toolkit(run())
    assert (manager.fetched, file_of(damaged).read_text()) == ([damaged.version], damaged.version)


def test_a_toolkit_changes_although_the_present_ones_files_cannot_be_had(run, manager):
    file_of(OLD).write_text("x")
    manager.gone = True
    supplies.check_toolkit(run())
    assert (cache.has_files_of("toolkit", OLD), cache.has_files_of("toolkit", NEW)) == (False, True)


def test_damage_that_cannot_be_mended_is_named_and_remembered(run, manager):
    file_of(NEW).write_text("x")
    manager.gone = True
    assert refusal_of(supplies.check_toolkit, run()).code == "package_damaged"
    assert not cache.has_files_of("toolkit", NEW)


@pytest.mark.parametrize(
    ("surprise", "code"),
    [("gcc", "plan_outdated"), ("linux-image-99.1", "kernel_unasked"), ("kernel-core", "kernel_unasked")],
)
def test_a_transaction_that_leaves_its_plan_is_refused_untried_and_planned_again(run, manager, surprise, code):
    pinned = run()
    pinned.sets.staged = planned = replace(NEW, plan=Plan(removals=[]))
    assert not pinned.needs_new_plan(planned)
    manager.trial = Transaction({"p": "2", surprise: "1"}, [])
    assert refusal_of(pinned.switch, planned, {}, Outcome()).code == code
    later = run()
    assert (manager.transactions, later.sets.active, later.needs_new_plan(later.sets.staged)) == (0, OLD, True)


def test_a_run_that_changes_nothing_reads_no_package(run, monkeypatch):
    monkeypatch.setattr(cache, "digest", None)
    file_of(NEW).write_text("")
    assert (run().cache.lacks(OLD), run().cache.lacks(NEW)) == ({}, {"p": "2"})


def test_a_file_without_a_checksum_is_judged_by_dpkg(tmp_path, monkeypatch):
    if not shutil.which("dpkg-deb"):
        pytest.skip("needs dpkg-deb")
    monkeypatch.setattr(cache, "ROOT", tmp_path)
    for folder in ("toolkit", "tree/DEBIAN"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "tree/DEBIAN").chmod(0o755)
    (tmp_path / "tree/DEBIAN/control").write_text("Package: pp\nVersion: 1\nArchitecture: all\n")
    subprocess.run(["dpkg-deb", "--build", tmp_path / "tree", file_of(OLD)], check=True, capture_output=True)
    file_of(NEW).write_bytes(file_of(OLD).read_bytes()[:-40])
    kept = cache.Cache("toolkit", ".deb")
    assert (kept.lacks(NEW), kept.verify(OLD), kept.verify(NEW)) == ({}, {}, {"p": "2"})
    kept.keep_only([])
    assert list((tmp_path / "toolkit").iterdir()) == []


def test_a_damaged_file_starts_no_transaction(run, manager):
    file_of(NEW).write_text("x")
    assert refusal_of(run().switch, NEW, {}, Outcome()).code == "package_damaged"
    assert (manager.transactions, run().sets.installing) == (0, None)


def test_an_undo_says_what_it_achieved(run, manager):
    manager.failing = {"2": "install_failed"}
    assert refusal_of(run().switch, NEW, {}, Outcome()).evidence.endswith("are as they were.")
    manager.state["p"] = Installed("0")
    assert refusal_of(run().switch, NEW, {}, Outcome()).evidence.endswith("not as before: p.")


def test_a_disk_that_fills_during_the_transaction_takes_the_blame(run, manager, monkeypatch):
    manager.failing = {"2": "module_build_failed"}
    monkeypatch.setattr(disks, "shortage", lambda _needs: finding("disk_full", "No room."))
    assert refusal_of(run().switch, NEW, {}, Outcome()).code == "disk_full"


def test_a_package_that_was_broken_before_takes_the_blame(run, manager):
    manager.failing, manager.state["theirs"] = {"2": "install_failed"}, Installed("1", complete=False)
    cause = refusal_of(run().switch, NEW, {}, Outcome())
    assert (cause.code, "theirs" in cause.evidence) == ("command_failed", True)


def test_a_failed_undo_is_kept_in_the_record_until_a_later_run_finishes_it(run, manager):
    manager.failing = dict.fromkeys("12", "module_build_failed")
    cause = refusal_of(run().switch, NEW, {}, Outcome())
    assert (cause.code, "as they were" in cause.evidence, run().sets.installing) == ("module_unbuildable", False, NEW)

    outcome = Outcome()
    run().put_back(manager, outcome, apply=True)
    assert ([each.fatal for each in outcome.findings], run().sets.installing) == ([False], NEW)

    manager.failing = {}
    run().put_back(manager, Outcome(), apply=True)
    assert (run().sets, moves.is_intact(OLD, manager.state)) == (Sets(OLD, NEW), True)


def test_whole_packages_without_a_module_are_no_undo(run, manager):
    class WithoutModule(Guard):
        @contextmanager
        def putting_back(self, active):
            yield
            raise Refusal("module_missing", "No module.")

    manager.failing = {"2": "install_failed"}
    assert "failed too" in refusal_of(run(WithoutModule()).switch, NEW, {}, Outcome()).evidence
    assert moves.decide(run().sets, manager.state, OLD.__eq__, lambda _: True).move is moves.Move.INSTALL
