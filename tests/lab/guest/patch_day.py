"""Publishes updates on the mirror: `run patch_day deb|rpm VERSION`. Version 1 is what hosts start with."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from . import apt_repository, rpm_repository
from .mirror import ROOT
from .packages.parts import Package, program
from .programs import output

SECURITY_FIXES = ("openssl-lab", "libssl-lab", "libcrypto-lab")
# Like Ubuntu's, these suites say in their Release files which of them is for security.
SUITES = {"updates": "noble-updates", "security": "noble-security"}
# After createrepo_c's reader: an advisory lists its packages, and `dnf --security` takes those of this type.
ADVISORY = """\
<updates><update from="lab" status="final" type="security" version="2"><id>LAB-{0}</id><title>stand-in</title>
<pkglist><collection short="lab"><name>lab</name>{1}</collection></pkglist></update></updates>
"""
ADVISED = '<package name="{0}" version="{1}" release="1" epoch="0" arch="noarch"><filename>{0}</filename></package>'


def packages(version: str) -> list[Package]:
    full, is_update = f"{version}-1", version != "1"
    library = f"libssl-lab (= {full})" + ", libcrypto-lab" * is_update
    return [
        Package("openssl-lab", full, {"Depends": library}),
        Package("libssl-lab", full),
        *([Package("libcrypto-lab", full)] if is_update else []),
        Package("editor-lab", full, scripts={"postinst": "! test -e /root/fail-editor"}),
        Package("kubelet", full),
        Package("node-plugin-lab", full, {"Depends": f"kubelet (= {full})"}),
        # A site's own build, known only by its program.
        Package("site-scheduler", full, files={"/usr/local/sbin/slurmd": program("slurmd")["/usr/bin/slurmd"]}),
    ]


def _emptied(name: str) -> Path:
    """A mirror keeps only the newest build."""
    shutil.rmtree(ROOT / name, ignore_errors=True)
    (ROOT / name).mkdir()
    return ROOT / name


def publish_debs(version: str) -> None:
    for name, suite in SUITES.items():
        folder = _emptied(name)
        for each in packages(version):
            if name == "updates" or each.name in SECURITY_FIXES:
                apt_repository.build(each, folder)
        (folder / "Packages").write_text(output("apt-ftparchive", "packages", ".", cwd=folder))
        release = output("apt-ftparchive", f"-oAPT::FTPArchive::Release::Suite={suite}", "release", ".", cwd=folder)
        (folder / "Release").write_text(release)
        output("gpg", "--batch", "--clearsign", "--output", "InRelease", "Release", cwd=folder)


def publish_rpms(version: str) -> None:
    folder = _emptied("rpm-updates")
    for each in packages(version):
        rpm_repository.build(each, folder)
    output("createrepo_c", "--quiet", folder)
    advised = "".join(ADVISED.format(name, version) for name in SECURITY_FIXES)
    (folder / "updateinfo.xml").write_text(ADVISORY.format(version, advised))
    output("modifyrepo_c", "--mdtype=updateinfo", folder / "updateinfo.xml", folder / "repodata")


if __name__ == "__main__":
    {"deb": publish_debs, "rpm": publish_rpms}[sys.argv[1]](sys.argv[2])
