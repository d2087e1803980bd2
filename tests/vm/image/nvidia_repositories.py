"""Run in the guest's tree: the lab's stand-in packages, with modules that a real kernel loads."""

import sys
from pathlib import Path

from guest import mirror
from guest.machine import DESCRIPTION, Gpu, Machine
from guest.packages import nvidia, toolkit
from guest.programs import output

# A version that was not compiled fails to build.
REAL_MODULES = """
MAKE[0]="cp /usr/lib/lab/modules/$kernelver/$PACKAGE_VERSION/nvidia*.ko . || { echo 'cc: error: no source'; false; }"
BUILT_MODULE_NAME[1]="nvidia-uvm"
DEST_MODULE_LOCATION[1]="/updates/dkms"
STRIP[1]="no"
"""


def main(versions):
    output("gpg", "--batch", "--passphrase=", "--quick-generate-key", "baremetal.gpu lab", "rsa2048", "sign", "never")
    drivers = [package for version in versions for package in nvidia.debian_driver(f"{version}-1")]
    for package in drivers:
        package.files |= {path: text + REAL_MODULES for path, text in package.files.items() if "dkms.conf" in path}
    mirror.add("cuda/debian13/x86_64", drivers)
    toolkits = [package for version in toolkit.TOOLKITS for package in toolkit.toolkit(version)]
    mirror.add("libnvidia-container/stable/deb/amd64", toolkits)
    (mirror.ROOT / "libnvidia-container/gpgkey").write_text(output("gpg", "--armor", "--export"))
    keys = output("gpg", "--with-colons", "--fingerprint").splitlines()
    Path("/srv/fingerprint").write_text(next(line.split(":")[9] for line in keys if line.startswith("fpr")))
    DESCRIPTION.parent.mkdir()
    DESCRIPTION.write_text(Machine([Gpu("0000:00:10.0", 0x2331, "NVIDIA H100 PCIe", "Hopper", 81559)]).to_json())


main(sys.argv[1:])
