"""A failure is put down to the packages only if the host and the mirror show no cause."""

import errno
import os
from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import commands, disks, entry
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.packages import apt_formats, transaction_log, trouble
from hypothesis import given
from hypothesis import strategies as st

SAID = {
    "disk_full": [
        " cannot copy extracted data for './usr/a' to '/usr/a.dpkg-new': failed to write (No space left on device)",
        "E: You don't have enough free space in /var/cache/apt/archives/.",
        "  installing package a-1-1.x86_64 needs 40MB more space on the /usr filesystem",
        "  installing package a-1-1.x86_64 needs 12 more inodes on the / filesystem",
        "   At least 40MB more space needed on the / filesystem.",
    ],
    "disk_read_only": ["dpkg: error: unable to access the dpkg database directory: Read-only file system"],
    "clock_wrong": [
        "E: Release file for http://m/InRelease is not valid yet (invalid for another 2h 59min 1s).",
        "Curl error (60): SSL certificate problem: certificate is not yet valid",
    ],
    "repository_damaged": [
        "E: Failed to fetch http://m/a.deb  Hash Sum mismatch",
        "E: Failed to fetch http://m/Packages.gz  File has unexpected size (10 != 12). Mirror sync in progress?",
        "[MIRROR] a.rpm: Downloading successful, but checksum doesn't match. Calculated: 1a(sha256)",
    ],
    "repository_unreachable": [
        "E: Failed to fetch http://m/a.deb  Unable to connect to m:http:",
        "Error: Failed to download metadata for repo 'base': Cannot download repomd.xml",
        "E: Release file for http://m/InRelease is expired (invalid since 3d 1h).",
    ],
    "command_failed": [
        "E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 7 (unattended-upgr)",
        "cc: fatal error: Killed signal terminated program cc1",
    ],
    "install_failed": ["dpkg: error processing package nvidia-dkms-580 (--configure):"],
}
CHATTER = st.lists(st.sampled_from(["Reading package lists...", "Unpacking a (1) ...", "", "Running transaction"]))


@pytest.mark.parametrize(("code", "line"), [(code, line) for code, lines in SAID.items() for line in lines])
@given(before=CHATTER, after=CHATTER)
def test_the_cause_is_found_anywhere_in_the_output(code, line, before, after):
    found = trouble.refusal("\n".join([*before, line, *after]), "it", "install_failed", line).finding
    assert (found.code, " ".join(line.split()) in found.evidence) == (code, True)


def test_another_repositorys_trouble_is_not_taken_for_ours():
    update = "E: Failed to fetch http://m/cuda/InRelease  404\nE: Release file for http://other/x is not valid yet"
    said = apt_formats.about(update, "http://m/cuda")
    assert trouble.refusal(said, "apt", "repository_unreachable", said).finding.code == "repository_unreachable"


def with_room(monkeypatch, mib, inodes):
    stats = SimpleNamespace(f_bavail=mib, f_frsize=disks.MIB, f_files=inodes is not None, f_favail=inodes or 0)
    monkeypatch.setattr(os, "statvfs", lambda _path: stats)


@pytest.mark.parametrize(
    ("mib", "inodes", "words"), [(99, 10**6, "need 100 MiB"), (100, 3, "400 inodes"), (100, None, None)]
)
def test_needs_add_up_on_one_file_system_even_for_folders_yet_to_be_made(tmp_path, monkeypatch, mib, inodes, words):
    with_room(monkeypatch, mib, inodes)
    found = disks.shortage({str(tmp_path): 60, str(tmp_path / "not/yet"): 40})
    assert (found.code == "disk_full" and words in found.evidence) if words else found is None


@pytest.mark.parametrize(
    ("number", "code"), [(errno.ENOSPC, "disk_full"), (errno.EROFS, "disk_read_only"), (errno.EIO, "command_failed")]
)
def test_our_own_failed_writes_are_named(number, code):
    def write():
        raise OSError(number, os.strerror(number), "/var/lib/x")

    assert entry.cause_of_failure(write).code == code


def test_a_program_that_meets_a_full_disk_is_named():
    with pytest.raises(Refusal, match="disk_full"):
        commands.must(["dd", "if=/dev/zero", "of=/dev/full", "count=1"])


def test_a_transactions_output_survives_a_full_log_and_reaches_a_sound_one(tmp_path, monkeypatch):
    for log in ("/dev/full", tmp_path / "log"):
        monkeypatch.setattr(transaction_log, "LOG", log)
        result = transaction_log.run(["sh", "-c", "expr 40 + 2; expr 40 + 3 >&2; exit 3"], {})
        assert (result.status, result.output) == (3, "42\n43")
    assert log.read_text().endswith("42\n43\n")
