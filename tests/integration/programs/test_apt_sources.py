"""The collection's repository entries beside NVIDIA's own, with the real apt in a scratch root."""

import re
import shutil

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import commands, files
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.packages import apt_sources, keys
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.model import Access, Repository
from hypothesis import given
from hypothesis import strategies as st
from lab.shell import run

pytestmark = pytest.mark.skipif(not (shutil.which("apt-get") and shutil.which("gpg")), reason="apt or gpg is absent")

OFFERED = {
    "distribution": ("Origin: Ubuntu\nLabel: Ubuntu", ["dkms 3.0", "bash 6"]),
    "cuda": (
        "Origin: NVIDIA\nLabel: NVIDIA CUDA",
        ["dkms 3.2", "mft 5", "cuda 13", "old 1 dkms", "new 1 dkms (>= 3.1)"],
    ),
}
INSTALLED = ["mft 4", "bash 5"]
# After the templates of NVIDIA/apt-packaging-cuda-keyring. Debian's build has no pin.
KEYRING_PIN = "Package: *\nPin: release l=NVIDIA CUDA\nPin-Priority: 600\n"


def stanzas(packages, more):
    rows = [(*each.split(" ", 2), "")[:3] for each in packages]
    return "".join(f"Package: {n}\nVersion: {v}\nArchitecture: all\nDepends: {d}\n{more}\n\n" for n, v, d in rows)


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("m")
    gpg = ("gpg", f"--homedir={folder}", "--batch")
    run(*gpg, "--passphrase=", "--quick-generate-key", "lab", "ed25519", "sign", "never")
    (folder / "key.asc").write_text(run(*gpg, "--armor", "--export").stdout)
    for name, (identity, packages) in OFFERED.items():
        index = folder / name / "Packages"
        files.replace(index, stanzas(packages, "Filename: ./a.deb\nSize: 1"))
        sums = f"SHA256:\n {run('sha256sum', index).stdout.split()[0]} {index.stat().st_size} Packages\n"
        release = f"{identity}\nDate: Thu, 01 Jan 2026 00:00:00 UTC\n{sums}"
        index.with_name("InRelease").write_text(run(*gpg, "--clearsign", stdin=release).stdout)
    run("gpgconf", f"--homedir={folder}", "--kill", "gpg-agent")
    return folder


class Host:
    def __init__(self, root, mirror):
        self.root, self.etc, self.key = root, root / "etc/apt", (mirror / "key.asc").read_text()
        self.repository = Repository(f"file://{mirror}/cuda", "", keys.fingerprints(self.key)[0])
        self.own = apt_sources.paths("driver")
        for folder in (
            "var/lib/apt/lists/partial",
            "var/cache/apt/archives/partial",
            "etc/apt/preferences.d",
            "etc/apt/apt.conf.d",
        ):
            (root / folder).mkdir(parents=True)
        files.replace(root / "status", stanzas(INSTALLED, "Status: install ok installed"))
        files.replace(
            root / "apt.conf", f'Dir "{root}"; Dir::State::status "{root}/status"; APT::Sandbox::User "root";'
        )
        files.replace(self.etc / "sources.list", f"deb [signed-by={mirror}/key.asc] file://{mirror}/distribution /\n")

    def update(self):
        """As the catalogue does, with the entry added; but in place."""
        before = files.snapshot([self.own.source, self.own.key])
        files.replace(self.own.key, self.key)
        files.replace(self.own.source, apt_sources.source_entry(self.repository, self.own.key))
        commands.must(["apt-get", "update"])
        shutil.copytree(self.root / "var/lib/apt/lists", self.root / "scratch/lists")
        shutil.copytree(self.etc / "sources.list.d", self.root / "scratch/sources")
        files.replace_all(before)
        settings = (
            f'Dir::State::lists "{self.root}/scratch/lists"; Dir::Etc::sourceparts "{self.root}/scratch/sources";'
        )
        files.replace(self.root / "scratch/apt.conf", settings)
        return f"--config-file={self.root}/scratch/apt.conf"

    def converge(self, update=None):
        source = apt_sources.AptSource("driver", self.repository, Access(), "amd64")
        pending = source.pending(lambda _repository: self.key, update or self.update)
        files.replace_all(pending)
        return pending

    def as_released(self):
        files.replace(self.own.key, self.key)
        entry = f"Types: deb\nURIs: {self.repository.url}/\nSuites: /\nSigned-By: {self.own.key}\n"
        files.replace(self.own.source, files.MANAGED + entry)

    def add_nvidias_entry(self, key=None):
        files.replace(self.root / "nvidia.asc", self.key)
        entry = f"deb [signed-by={key or self.root / 'nvidia.asc'}] {self.repository.url}/ /\n"
        files.replace(self.etc / "sources.list.d/cuda-ubuntu2404-x86_64.list", entry)

    def would_install(self, *arguments):
        updated = commands.run(["apt-get", "update"])
        assert (updated.status, updated.stderr) == (0, "")
        return installs(commands.must(["apt-get", "--simulate", *arguments]))


def installs(simulation):
    return dict(re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", simulation, re.MULTILINE))


def unreachable():
    raise Refusal("repository_unreachable", "No route.")


@pytest.fixture
def host(tmp_path, mirror, monkeypatch):
    monkeypatch.setattr(apt_sources, "FOLDER", str(tmp_path / "etc/apt"))
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    return Host(tmp_path, mirror)


def test_the_released_entry_breaks_apt_beside_nvidias_until_the_next_run(host):
    host.as_released()
    assert host.would_install("upgrade") == {"bash": "6", "mft": "5"}
    host.add_nvidias_entry()
    assert "Conflicting values set for option Signed-By" in commands.run(["apt-get", "update"]).stderr
    host.converge(unreachable)
    assert host.would_install("install", "cuda") == {"cuda": "13"}


@pytest.mark.parametrize("start", ["bare", "released", "released, with no index"])
def test_the_entry_displaces_nothing_and_leaves_room_for_nvidias(host, start):
    if start != "bare":
        host.as_released()
    if start == "released":
        commands.must(["apt-get", "update"])
    host.converge(unreachable if start == "released" else None)
    assert host.converge(pytest.fail) == {}
    assert host.would_install("upgrade") == {"bash": "6"}
    host.add_nvidias_entry()
    assert host.would_install("install", "cuda") == {"cuda": "13"}
    files.replace(host.etc / "preferences.d/cuda-repository-pin-600", KEYRING_PIN)
    assert host.would_install("upgrade") == {"bash": "6", "mft": "5"}
    assert host.converge(pytest.fail) == dict.fromkeys((host.own.key, host.own.source, host.own.priority))


def test_a_repository_out_of_reach_is_not_added_but_an_old_entry_is_rewritten(host):
    with pytest.raises(Refusal):
        host.converge(unreachable)
    host.as_released()
    assert list(host.converge(unreachable)) == [host.own.source]


@pytest.mark.parametrize(("driver", "dkms"), [("old", "3.0"), ("new", "3.2")])
def test_a_dependency_comes_from_nvidia_only_if_it_must(host, driver, dkms):
    host.converge()
    commands.must(["apt-get", "update"])
    trial, _options = apt_sources.dry_run_transaction(
        lambda options: commands.run(["apt-get", "--simulate", *options, "install", driver])
    )
    assert installs(trial.stdout) == {driver: "1", "dkms": dkms}


def test_a_key_that_the_users_entry_names_is_theirs(host):
    host.converge()
    host.add_nvidias_entry(key=host.own.key)
    host.converge()
    files.replace_all(dict.fromkeys(apt_sources.own_files("driver")))
    assert host.would_install("install", "cuda") == {"cuda": "13"}


NAMES = st.sampled_from(["NVIDIA", "nvidia", "Site", "$(LABEL)", "a,b", "*"])


@given(NAMES, NAMES, NAMES, NAMES)
def test_the_low_priority_never_covers_another_repository(origin, label, other_origin, other_label):
    listing = f"http://m/cuda/\t{origin}\t{label}\nhttp://m/os/\t{other_origin}\t{other_label}\n"
    pin = re.search(r"Pin: release (.*)", apt_sources.low_priority(listing, "http://m/cuda"))
    assert not pin or not set(pin[1].lower().split(",")) <= {f"o={other_origin}".lower(), f"l={other_label}".lower()}
