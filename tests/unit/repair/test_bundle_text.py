"""Secrets, sizes and names in a support bundle."""

import gzip
import io
import tarfile

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.support.excerpt import Excerpt
from ansible_collections.baremetal.gpu.plugins.module_utils.support.model import Item
from ansible_collections.baremetal.gpu.plugins.module_utils.support.redaction import redact
from ansible_collections.baremetal.gpu.plugins.plugin_utils.support import archive
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    "line",
    [
        "password=s3cr3t-value",
        '{"api_key": "s3cr3t-value", "gpu": 1}',
        'msg="{\\"token\\":\\"s3cr3t-value\\"}"',
        "Get https://me:s3cr3t-value@mirror.example.com/x",
        "Authorization: Basic s3cr3t-value",
        "sudo[1]: me : TTY=pts/0 ; COMMAND=/usr/bin/train --key s3cr3t-value",
        "ipmitool -H bmc -U me -P s3cr3t-value chassis power status",
        "train.py --wandb-token s3cr3t-value",
        '{"name": "HF_TOKEN", "value": "s3cr3t-value"}',
        "-----BEGIN OPENSSH PRIVATE KEY-----\ns3cr3t-value\n-----END OPENSSH PRIVATE KEY-----",
    ],
)
def test_a_secret_is_blanked_and_the_next_line_stays(line):
    xid = "NVRM: Xid (PCI:0000:1a:00): 79, pid=1, GPU has fallen off the bus."
    text = redact(f"{line}\n{xid}")
    assert ("s3cr3t" in text, text.endswith(xid)) == (False, True)


@given(st.lists(st.text("ab ", max_size=30), max_size=80), st.integers(40, 400))
def test_an_excerpt_is_bounded_and_has_only_whole_lines(lines, size):
    excerpt = Excerpt(size)
    excerpt.feed(f"{each}\n".encode() for each in lines)
    kept = [each for each in excerpt.text().splitlines() if not each.startswith("[")]
    assert sum(len(each) + 1 for each in kept) <= size
    assert set(kept) <= set(lines)
    assert excerpt.is_cut or kept == lines


@given(st.text(min_size=1), st.text(min_size=1))
def test_each_host_has_an_archive_of_its_own_inside_the_folder(one, other):
    paths = [archive.path_for("/out", each, 0) for each in (one, other)]
    assert {str(each.parent) for each in paths} == {"/out"}
    assert (paths[0] == paths[1]) == (one == other)


def test_an_archive_is_private_and_takes_only_plain_names_within_its_size(tmp_path):
    parcel = io.BytesIO()
    with tarfile.open(fileobj=parcel, mode="w") as tar:
        for name in ("logs/a.log", "../b.log"):
            member, packed = tarfile.TarInfo(name), gzip.compress(b"it has the-own-password in it\n")
            member.size = len(packed)
            tar.addfile(member, io.BytesIO(packed))
    path = tmp_path / "x.tar.gz"
    with archive.writing(path, 150, ["the-own-password"]) as bundle:
        assert [name for name, _stream in bundle.unpack(parcel)] == ["logs/a.log"]
        bundle.add(Item("large.log", " ".join(map(str, range(1000)))))
    with tarfile.open(path) as tar:
        assert {each.name: tar.extractfile(each).read() for each in tar} == {"x/logs/a.log": b"it has *** in it\n"}
    assert ([each.name for each in bundle.gaps], path.stat().st_mode & 0o777) == (["'../b.log'", "large.log"], 0o600)
