"""The resolver with real apt and dpkg-query in a scratch root, on Ubuntu's real relations and on the lab's."""

import json
import re
import shutil
from dataclasses import replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import commands
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.record import Record
from ansible_collections.baremetal.gpu.plugins.module_utils.driver import additions, adoption, request, sources
from ansible_collections.baremetal.gpu.plugins.module_utils.driver.resolve import Resolver
from ansible_collections.baremetal.gpu.plugins.module_utils.host import boot, kernel_module
from ansible_collections.baremetal.gpu.plugins.module_utils.packages import apt_catalogue, apt_formats, kernels, plans
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.apt import Apt
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.model import Access
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.pinned import Pinned
from builders import B200, T4, gpus, observation
from lab.guest.packages import distributions, nvidia, ubuntu
from lab.guest.packages import kernels as lab_kernels
from lab.guest.packages.kernels import DEB_VERSIONS, NEWER_KERNEL
from lab.guest.packages.parts import KERNEL

pytestmark = pytest.mark.skipif(
    not shutil.which("apt-get") or "amd64" not in commands.run(["dpkg", "--print-architecture"]).stdout,
    reason="needs apt on amd64",
)

OLD_KERNEL = DEB_VERSIONS[KERNEL]
UBUNTU_KERNEL = f"linux-image-generic={OLD_KERNEL}"
OTHERS = [
    {"Package": name, "Version": "1", "Architecture": "all", "Multi-Arch": "foreign"}
    for name in ("dkms", "adduser", "ocl-icd-libopencl1", "libnvidia-egl-wayland1", "libvulkan1", "infiniband-diags")
]


def stanzas_of(packages):
    return [{"Package": each.name, "Version": each.version, "Architecture": "all", **each.fields} for each in packages]


def real_stanzas(folder):
    """Do to debian/control what dpkg-gencontrol does, less the dependencies that it derives from the files."""
    for source in (each for path in sorted(folder.glob("*.json")) for each in json.loads(path.read_text())):
        for architecture in {"all", "amd64", "i386"} & set(source["architecture"].split()):
            stanza = {"Package": "", **{name.title(): value for name, value in source.items()}}
            stanza["Architecture"] = architecture
            for name in stanza.keys() & {"Depends", "Pre-Depends", "Recommends", "Conflicts", "Provides", "Replaces"}:
                text = re.sub(r"\$\{(binary|source):Version\}", source["version"], stanza[name])
                relations = (each.strip() for each in text.split(","))
                kept = (each for each in relations if each and "${" not in each and f"[!{architecture}]" not in each)
                stanza[name] = ", ".join(re.sub(r" \[.*\]", "", each) for each in kept)
            yield stanza | ({"Multi-Arch": "same"} if "i386" in source["architecture"] else {})


class Root:
    """A host as apt sees it. Only the module and the files of the packages are pretended."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch, self.index, self.findings, self.count = folder, monkeypatch, [], [], 0
        self.host = observation(gpus(T4), loaded=None)
        self.host = replace(self.host, system=replace(self.host.system, kernel=KERNEL))
        for name in ("dpkg/updates", "repository", "etc/apt/apt.conf.d"):
            (folder / name).mkdir(parents=True)
        (folder / "dpkg/status").touch()
        (folder / "etc/apt/sources.list").write_text(f"deb [trusted=yes] copy:{folder}/repository ./\n")
        (folder / "apt.conf").write_text(
            f'Dir "{folder}"; Dir::State::status "{folder}/dpkg/status"; APT::Architectures {{ "amd64"; "i386"; }};\n'
        )
        monkeypatch.setenv("APT_CONFIG", str(folder / "apt.conf"))
        monkeypatch.setenv("DPKG_ADMINDIR", str(folder / "dpkg"))
        monkeypatch.setattr(apt_catalogue.glob, "glob", lambda _pattern: [])  # This machine's sources stay out.
        monkeypatch.setattr(boot, "next_kernel", lambda running: running)
        monkeypatch.setattr(kernels, "has_headers", lambda kernel: f"linux-headers-{kernel}" in Apt().installed())
        self.pinned = self.new_run()

    def new_run(self):
        return Pinned("driver", Apt(), Record(self.folder / "record"))

    def offer(self, stanzas):
        self.index = [*stanzas, *(each for each in OTHERS if each not in stanzas)]
        (self.folder / "repository/Packages").write_text(text(self.index, Filename="none.deb", Size="1"))

    def withdraw(self, pattern):
        self.offer([each for each in self.index if not re.search(pattern, f"{each['Package']}={each['Version']}")])

    def catalogue(self):
        self.count += 1
        (scratch := self.folder / f"scratch-{self.count}").mkdir()
        return apt_catalogue.AptCatalogue("driver", None, Access(), "amd64", scratch)

    def install(self, *names):
        """Record as installed what apt would install."""
        chosen = self.catalogue().simulate(names, {}, []).installs.items()
        named = {(apt_formats.qualified(e["Package"], e["Architecture"], "amd64"), e["Version"]): e for e in self.index}
        state = text([named[each] for each in chosen], Status="install ok installed", Maintainer="m", Description="d")
        (self.folder / "dpkg/status").write_text(state)
        self.pinned = self.new_run()

    def adopt(self, version, library=None):
        has_smi = any(name.startswith("nvidia-utils") for name in self.pinned.installed)
        self.monkeypatch.setattr(kernel_module, "on_disk", lambda _kernel: kernel_module.Module(version, "open"))
        self.monkeypatch.setattr(kernel_module, "library_version", lambda: library or version)
        self.monkeypatch.setattr(commands, "which", lambda name: name if has_smi else None)
        self.pinned.sets.active = adoption.existing_driver(self.host, self.pinned.installed)
        return self.pinned.sets.active

    def resolver(self, source="distribution", **options):
        given = {name: spec.get("default") for name, spec in request.ARGUMENTS.items()} | options
        named = sources.named(self.host.system, source)
        requested = request.Request.from_options(given)
        return Resolver(requested, named, self.host, self.pinned, self.catalogue(), self.findings)


def text(stanzas, **more):
    return "".join("".join(f"{k}: {v}\n" for k, v in (each | more).items() if v) + "\n" for each in stanzas)


def refusal_of(work, *arguments):
    with pytest.raises(Refusal) as caught:
        work(*arguments)
    return caught.value.finding


@pytest.fixture
def root(tmp_path, monkeypatch):
    return Root(tmp_path, monkeypatch)


@pytest.fixture(params=["real", "stand-in"])
def archive(request, root):
    """Fill the repository with Ubuntu's server drivers, and return the version of branch 580."""
    if request.param == "real":
        drivers = list(real_stanzas(request.getfixturevalue("shared_data") / "packaging"))
    else:
        drivers = stanzas_of(ubuntu.drivers())
    root.offer([*drivers, *stanzas_of(lab_kernels.ubuntu())])
    return next(each["Version"] for each in drivers if "580-server" in each["Package"]).partition("-")[0]


@pytest.fixture
def stand_ins(root):
    root.offer(stanzas_of(distributions.ubuntu()))


def test_a_new_host_gets_one_branch_with_its_libraries_and_headers_for_its_own_kernel(root, archive):
    root.install(UBUNTU_KERNEL)
    found = root.resolver(version="580", libraries=["video", "graphics", "opencl"]).new_set()
    parts = ("nvidia-utils", "libnvidia-compute", "libnvidia-encode", "libnvidia-decode", "libnvidia-gl")
    assert {"nvidia-dkms-580-server-open", *(f"{part}-580-server" for part in parts)} < found.packages.keys()
    assert {version.partition("-")[0] for version in found.packages.values()} == {archive}
    headers = {name: version for name, version in found.plan.installs.items() if name.startswith("linux-")}
    assert headers == dict.fromkeys((f"linux-headers-{KERNEL}", "linux-headers-generic"), OLD_KERNEL)
    assert {"dkms", "libnvidia-egl-wayland1"} < found.plan.installs.keys()


def test_transitional_and_32_bit_packages_are_adopted_and_follow_a_change_of_branch(root, archive):
    root.install("nvidia-driver-570-server-open", "libnvidia-encode-570-server", "libnvidia-compute-580-server:i386")
    active = root.adopt(archive)
    assert (active.source, active.version.partition("-")[0]) == ("distribution", archive)
    assert {name for name in active.packages if "570" in name or ":" in name} == {"libnvidia-compute-580-server:i386"}

    found = root.resolver(version="595").new_set()
    carried = {"libnvidia-gl-595-server", "libnvidia-encode-595-server", "libnvidia-compute-595-server:i386"}
    assert carried < found.packages.keys()
    assert set(found.plan.removals) == {name for name in root.pinned.installed if re.search("-5[78]0-", name)}


def test_a_module_that_its_libraries_do_not_fit_is_no_driver_to_adopt(root, archive):
    root.install("nvidia-dkms-580-server-open")
    assert refusal_of(root.adopt, archive, "595.1").code == "driver_foreign"


def test_a_driver_without_nvidia_smi_is_adopted_and_only_added_to(root, archive):
    root.install("nvidia-headless-580-server-open")
    active = root.adopt(archive)
    found = root.resolver().extended(active, additions.lacking(active, sources.UBUNTU, ["video", "opencl"]))
    added = {f"{part}-580-server" for part in ("nvidia-utils", "libnvidia-encode", "libnvidia-decode")}
    assert found.packages == active.packages | dict.fromkeys(added, active.version)
    assert (found.plan.installs, found.plan.removals) == ({}, [])

    root.withdraw("580")
    assert root.resolver().extended(active, additions.lacking(active, sources.UBUNTU, ["video"])) is None
    assert [(each.code, each.fatal) for each in root.findings] == [("version_unknown", False)]


@pytest.mark.parametrize("superseded", [False, True])
@pytest.mark.parametrize(
    ("system", "source", "image", "metapackage"),
    [
        ("ubuntu", "distribution-prebuilt", "linux-image-generic", "linux-modules-nvidia-595-server-open-generic"),
        ("debian", "distribution", "linux-image-amd64", "linux-headers-amd64"),
    ],
)
def test_a_metapackage_fits_the_hosts_kernel_or_is_left_out(root, system, source, image, metapackage, superseded):
    root.host = replace(root.host, system=replace(root.host.system, distribution=system))
    root.offer(stanzas_of(getattr(distributions, system)()))
    root.install(f"{image}={OLD_KERNEL}")
    if superseded:
        root.withdraw(f"{metapackage}={OLD_KERNEL}")
    found = root.resolver(source).new_set()
    everything = {**found.packages, **found.plan.installs}
    assert not [name for name in everything if NEWER_KERNEL in name]
    assert (metapackage in everything) == (not superseded)
    assert [each.code for each in root.findings if metapackage in each.evidence] == ["kernel_unasked"] * superseded


def test_an_installed_metapackage_of_signed_modules_goes_rather_than_bring_a_kernel(root):
    old, meta = "580.100.01-0ubuntu0.24.04.1", "linux-modules-nvidia-580-server-open-generic"
    earlier = [each for each in stanzas_of(ubuntu.server_driver(old)) if each["Version"] != "6.8.0-64.67+1"]
    root.offer([*earlier, *stanzas_of(lab_kernels.ubuntu())])
    root.install(UBUNTU_KERNEL, "nvidia-headless-no-dkms-580-server-open", "nvidia-utils-580-server", meta)
    root.adopt("580.100.01")
    rebuilt = json.loads(json.dumps(stanzas_of(distributions.ubuntu())).replace("60.63+1", "60.63+2"))
    root.offer(rebuilt)
    root.withdraw(f"{meta}={OLD_KERNEL}")
    found = root.resolver("distribution-prebuilt", version="580").new_set()
    assert (meta in found.plan.removals, found.plan.installs) == (True, {})


def test_a_dependency_on_a_kernel_is_refused(root, stand_ins):
    needy = {"Package": "dkms", "Version": "2", "Architecture": "all", "Depends": f"linux-image-{NEWER_KERNEL}"}
    root.offer([*root.index, needy])
    cause = refusal_of(root.resolver().new_set)
    assert (cause.code, NEWER_KERNEL in cause.evidence) == ("kernel_unasked", True)


def test_a_package_that_the_host_holds_is_not_upgraded_for_the_driver(root, stand_ins):
    root.install("adduser")
    status = root.folder / "dpkg/status"
    status.write_text(status.read_text().replace("install ok", "hold ok"))
    root.pinned = root.new_run()
    needy = {"Package": "dkms", "Version": "2", "Architecture": "all", "Depends": "adduser (>= 2)"}
    root.offer([*root.index, needy, {"Package": "adduser", "Version": "2", "Architecture": "all"}])
    assert "adduser, which the host holds" in refusal_of(root.resolver().new_set).evidence


def test_a_plan_holds_while_the_mirror_moves_on_and_is_outdated_once_it_drops_a_version(root, stand_ins):
    found = root.resolver().new_set()

    def check():
        others = plans.outstanding(found, root.pinned.installed)
        catalogue = root.catalogue()
        plans.check(lambda: catalogue.simulate([*found.packages, *others], found.pins | others, []), found, [], {})

    root.offer([*root.index, {"Package": "dkms", "Version": "2", "Architecture": "all", "Depends": "adduser"}])
    check()
    index = [each for each in root.index if (each["Package"], each["Version"]) != ("dkms", "1")]
    (root.folder / "repository/Packages").write_text(text(index, Filename="none.deb", Size="1"))
    assert refusal_of(check).code == "plan_outdated"

    found = root.resolver().replanned(found, [])
    check()
    assert found.plan.installs.items() > {"dkms": "2", "adduser": "1"}.items()


def test_a_fabric_whose_subnet_manager_no_repository_has_is_refused_by_name(root, stand_ins):
    root.host = replace(root.host, gpus=gpus(B200))
    fabric = stanzas_of(nvidia.fabric("595.91.07-1"))
    root.offer([*root.index, *fabric])
    assert "nvlsm" in root.resolver(fabric="nvlink5").new_set().packages
    root.withdraw("nvlsm")
    cause = refusal_of(root.resolver(fabric="nvlink5").new_set)
    assert (cause.code, "needs nvlsm" in cause.evidence) == ("version_unknown", True)


def test_debians_libraries_are_found_although_one_is_not_named_after_nvidia(root):
    root.host = replace(root.host, system=replace(root.host.system, distribution="debian"))
    root.offer(stanzas_of(distributions.debian()))
    found = root.resolver(libraries=["video", "graphics", "opencl"]).new_set()
    assert {"libnvcuvid1", "libnvidia-encode1", "libglx-nvidia0", "nvidia-opencl-icd"} < found.packages.keys()
