"""Which of DCGM's packages suit a host. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ..basics import versions
from ..basics.findings import Refusal, some
from ..driver import adoption, hardware
from ..host.pci import PciGpu
from ..packages import plans
from ..packages.model import Build, Installed, PackageSet, Transaction

VERSION_3, CORE = "datacenter-gpu-manager", "datacenter-gpu-manager-4-core"
# The latest series whose reports the parser was written for.
KNOWN_SERIES = (4, 6)
FIRST_BRANCH_OF_CUDA = {13: 580, 12: 525, 11: 0}


def packages(drivers: Sequence[PackageSet], gpus: Sequence[PciGpu]) -> list[str]:
    """The diagnostic's tests are in one package for each CUDA major that a driver offers."""
    # CUDA 13 has dropped the GPUs whose last driver is its first.
    is_old = any(hardware.architecture(gpu).last_branch <= FIRST_BRANCH_OF_CUDA[13] for gpu in gpus)
    branches = (versions.branch(each.version) for each in drivers)
    majors = {max(major for major, first in FIRST_BRANCH_OF_CUDA.items() if branch >= first) for branch in branches}
    usable = {min(major, 12) if is_old else major for major in majors}
    return [CORE, *(f"datacenter-gpu-manager-4-cuda{major}" for major in sorted(usable))]


def version(names: Sequence[str], builds: Sequence[Build], present: str) -> str:
    complete = set.intersection(*({each.version for each in builds if each.name == name} for name in names))
    if not complete:
        remedy = "Add them to the mirror, or unset gpu_verify_install_dcgm."
        raise Refusal("version_unknown", f"NVIDIA's repository has no one version of {some(names)}.", remedy=remedy)
    if present in complete:
        return present
    known = [each for each in complete if versions.numbers(versions.upstream(each))[:2] <= KNOWN_SERIES]
    return max(known or complete, key=versions.numbers)


def planned(
    pins: dict[str, str], trial: Transaction, installed: Mapping[str, Installed], replaced: Collection[str]
) -> PackageSet:
    """Return the set with its plan, unless the dry run would do more than add DCGM and what it needs."""
    trial.refuse_removals_beyond(replaced)
    others = (name for name in (*trial.installs, *trial.removals) if name not in (*pins, *replaced))
    if harmed := [
        name for name in others if adoption.ANY_DRIVER_PART.search(name) or (name in installed and installed[name].held)
    ]:
        raise Refusal("package_conflict", f"Installing DCGM would change {some(harmed)}.")
    return PackageSet(pins[CORE], pins, pins, plan=plans.of(trial, pins, installed))
