"""The lab's package mirror: fills its repositories, changes them on request, and serves them."""

from __future__ import annotations

import base64
import shutil
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from . import apt_repository, rpm_repository
from .packages import dcgm, distributions, nvidia, toolkit
from .packages.parts import Package
from .programs import output

ROOT = Path("/srv/mirror")
CREDENTIALS = ("mirror-user", "s3cret-mirror")
# Where each real repository keeps its key.
KEY_FILES = {
    "ubuntu2404": "3bf863cc.pub",
    "debian13": "8793F200.pub",
    "rhel9": "D42D0685.pub",
    "rhel10": "CDF6BA43.pub",
}


class Handler(SimpleHTTPRequestHandler):
    """Also acts as a proxy for any host name, and serves everything again below /private/ to those who log in."""

    def translate_path(self, path: str) -> str:
        self.directory = str(ROOT)
        return super().translate_path(urlsplit(path).path.removeprefix("/private"))

    def do_GET(self) -> None:
        expected = "Basic " + base64.b64encode(":".join(CREDENTIALS).encode()).decode()
        del self.headers["If-Modified-Since"]  # A repository can change twice within one second.
        if "/private/" in self.path and self.headers["Authorization"] != expected:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="mirror"')
            self.send_header("Content-Length", "0")
            self.end_headers()
        else:
            super().do_GET()


def add(path: str, packages: list[Package]) -> None:
    folder = ROOT / path
    folder.mkdir(parents=True, exist_ok=True)
    kind = rpm_repository if "rhel" in path or "rpm" in path else apt_repository
    for package in packages:
        kind.build(package, folder)
    (folder / KEY_FILES.get(folder.parent.name, "key.asc")).write_text(output("gpg", "--armor", "--export"))
    kind.publish(folder)


def add_debs() -> None:
    shutil.copytree("/srv/debs", ROOT / "distribution")
    add("distribution", distributions.base())
    add("ubuntu", distributions.ubuntu())
    add("debian", distributions.debian())
    drivers = [each for version in nvidia.UBUNTU_DRIVERS for each in nvidia.ubuntu_driver(version)]
    add("cuda/ubuntu2404/x86_64", [*drivers, *dcgm.packages()])
    add("cuda/debian13/x86_64", [each for version in nvidia.DEBIAN_DRIVERS for each in nvidia.debian_driver(version)])
    add(
        "libnvidia-container/stable/deb/amd64",
        [each for version in toolkit.TOOLKITS for each in toolkit.toolkit(version)],
    )


def add_rpms() -> None:
    """Slow, so done only for a lab that has an EL host."""
    if (ROOT / "rpm-base").exists():
        return
    add("rpm-base", distributions.el_base())
    add(
        "libnvidia-container/stable/rpm/x86_64",
        [each for version in toolkit.TOOLKITS[-2:] for each in toolkit.toolkit(version)],
    )
    add("cuda/rhel10/x86_64", [each for version in nvidia.EL_DRIVERS for each in nvidia.el_driver(version)])
    shutil.copytree(ROOT / "cuda/rhel10", ROOT / "cuda/rhel9")
    add("cuda/rhel9/x86_64", [])


def release(system: str, version: str) -> None:
    add(f"cuda/{system}/x86_64", nvidia.el_driver(version) if "rhel" in system else nvidia.ubuntu_driver(version))


def withdraw(system: str, version: str) -> None:
    for archive in ROOT.glob(f"cuda/{system}/x86_64/*{version}*"):
        archive.unlink()
    add(f"cuda/{system}/x86_64", [])


def drop(path: str, pattern: str) -> None:
    """Take files out of any repository, as a distribution does with what it has superseded. `restore` undoes it."""
    for archive in (ROOT / path).glob(pattern):
        archive.rename(f"{archive}.dropped")
    add(path, [])


def restore(path: str) -> None:
    for archive in (ROOT / path).glob("*.dropped"):
        archive.rename(archive.with_suffix(""))
    add(path, [])


def serve() -> None:
    output("gpg", "--batch", "--passphrase=", "--quick-generate-key", "baremetal.gpu lab", "rsa2048", "sign", "never")
    add_debs()
    (ROOT / "libnvidia-container/gpgkey").write_text(output("gpg", "--armor", "--export"))
    keys = output("gpg", "--with-colons", "--fingerprint").splitlines()
    (ROOT / "fingerprint").write_text(next(line.split(":")[9] for line in keys if line.startswith("fpr")))
    ThreadingHTTPServer(("", 80), Handler).serve_forever()


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    if command in ("release", "withdraw"):
        (release if command == "release" else withdraw)(*arguments)
    elif command == "drop":
        drop(*arguments)
    elif command == "restore":
        restore(*arguments)
    elif command == "index":
        add(arguments[0], [])
    else:
        {"serve": serve, "rpms": add_rpms}[command]()
