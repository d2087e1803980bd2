"""Building stand-in packages into signed rpm repositories, with module streams where the real one has them."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

import yaml

from .packages.parts import Package
from .programs import output, write_tree

TAGS = {"Depends": "Requires", "Provides": "Provides", "Conflicts": "Conflicts"}


def build(package: Package, folder: Path) -> None:
    epoch, _colon, rest = package.version.rpartition(":")
    version, release = rest.split("-")
    lines = [f"Name: {package.name}", f"Version: {version}", f"Release: {release}", "BuildArch: noarch"]
    lines += [f"Epoch: {epoch}"] * bool(epoch) + ["Summary: stand-in", "License: none", "AutoReqProv: no"]
    lines += [f"{tag}: {_relations(package.fields[name])}" for name, tag in TAGS.items() if name in package.fields]
    with tempfile.TemporaryDirectory() as scratch:
        write_tree(f"{scratch}/files", {"/.keep": "", **package.files})
        lines += [
            "%description",
            "%install",
            f"cp -a {scratch}/files/. %buildroot; rm %buildroot/.keep",
            "%files",
            *package.files,
        ]
        lines += [f"{section}\n{body}" for section, body in package.scripts.items() if section.startswith("%")]
        # For packages that are built in both formats.
        for section, name in (("%posttrans", "postinst"), ("%preun", "prerm")):
            lines += [section, "set -- configure", f"({package.scripts[name]}) || :"] if name in package.scripts else []
        Path(scratch, "spec").write_text("\n".join(lines) + "\n")
        macros = {
            "_topdir": scratch,
            "_rpmdir": folder,
            "_wrong_version_format_terminate_build": 0,  # The machine's kernel release may have several hyphens.
            "_build_name_fmt": "%%{NAME}-%%{VERSION}-%%{RELEASE}.noarch.rpm",
        }
        defines = [f"--define={name} {value}" for name, value in {**macros, "__os_install_post": "%nil"}.items()]
        output("rpmbuild", "--quiet", "-bb", *defines, f"{scratch}/spec")


def _relations(field: str) -> str:
    return re.sub(r"\(([<>=][^)]*)\)", r"\1", field)


def publish(folder: Path) -> None:
    archives = sorted(folder.glob("*.rpm"))
    if "cuda" in folder.parts:
        output("rpmsign", "--define=_gpg_name baremetal.gpu lab", "--define=__gpg /usr/bin/gpg", "--resign", *archives)
    output("createrepo_c", "--quiet", folder)
    if "rhel9" in folder.parts:
        (folder / "modules.yaml").write_text(_streams(archives))
        output("modifyrepo_c", "--mdtype=modules", folder / "modules.yaml", folder / "repodata")
    output("gpg", "--batch", "--yes", "--armor", "--detach-sign", folder / "repodata/repomd.xml")


def _streams(archives: list[Path]) -> str:
    """Streams hide every package that is not in the enabled one, and none is enabled by default."""
    packages = output(
        "rpm", "-qp", "--nosignature", "--qf=%{name}-%{epoch}:%{version}-%{release}.noarch\n", *archives
    ).split()
    documents = []
    # Only the driver's packages are in streams.
    for branch in sorted(set(re.findall(r":(\d{3})\.", " ".join(packages)))):
        for kind, other in (("open", "latest-dkms"), ("dkms", "open-dkms")):
            members = [each for each in packages if f":{branch}." in each and other not in each]
            data = {
                "name": "nvidia-driver",
                "stream": f"{branch}-{kind}",
                "version": 1,
                "context": "lab",
                "arch": "x86_64",
            }
            about = {"summary": "stand-in", "description": "stand-in", "license": {"module": ["MIT"]}}
            documents.append(
                {"document": "modulemd", "version": 2, "data": {**data, **about, "artifacts": {"rpms": members}}}
            )
    return yaml.safe_dump_all(documents, explicit_start=True, sort_keys=False)
