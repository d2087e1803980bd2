"""Working out one host's update. It changes nothing on the host."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..basics import commands, versions
from ..basics.findings import Finding, Refusal, finding, quote, some
from ..basics.record import Record
from ..host import boot, trial_boot
from ..packages import moves
from . import model
from .model import CONTAINERD, KUBELET, NONE, SECURITY, SLURM, Update, UpdatePolicy, Updater

# For each group: how its packages are named, and its programs, whose packages count whatever their names.
GROUPS = {
    KUBELET: (r"kube(let|adm|ctl|rnetes)|cri-tools|k3s|rke2", ("kubelet", "k3s", "rke2")),
    CONTAINERD: (r"(moby-)?containerd|cri-o", ("containerd", "crio")),
    SLURM: (r".*slurm", ("slurmd", "slurmctld")),
}
WITHOUT_TRIAL = (
    "Mend that, as docs/boot.md describes; or, if a kernel that does not come up may need the console, "
    "set gpu_node_pool_require_trial_boot to false."
)


@dataclass
class Planner:
    updater: Updater
    policy: UpdatePolicy
    record: Record
    running: str
    frozen: Mapping[str, str] | None = None
    """The rollout's versions. With them, nothing else is upgraded."""
    failed: Sequence[str] = ()
    """Kernels that have failed in the pool."""
    findings: list[Finding] = field(default_factory=list)
    _on_offer: Mapping[str, str] = field(default_factory=dict)

    def plan(self) -> Update:
        if said := self.updater.refresh():
            self._note("updates_incomplete", f"A repository could not be read: {quote(said)}.")
        self._installed = self.updater.installed()
        self._still = self._protected()
        wanted = self._wanted()
        if self.policy.kernel:
            update = self._with_named_kernel(self.policy.kernel, wanted)
        else:
            update = self._with_newest_kernel(wanted)
        self._account_for(wanted, update)
        return update

    def _protected(self) -> list[str]:
        pinned = (moves.recorded(self.record, each) for each in ("driver", "toolkit", "dcgm"))
        ours = {name for sets in pinned for each in sets.held for name in (*each.packages, *each.pins)}
        groups = [GROUPS[each] for each in GROUPS if each not in self.policy.also]
        paths = [path for _names, programs in groups for path in map(commands.which, programs) if path]
        ours.update(self.updater.owners([*paths, *map(os.path.realpath, paths)]) if paths else ())
        return [
            name
            for name in self._installed
            if name.partition(":")[0] in ours or any(re.match(names, name) for names, _programs in groups)
        ]

    def _wanted(self) -> dict[str, str]:
        if self.policy.scope == NONE:
            return {}
        if self.frozen is None:
            offered = self.updater.upgrades(self.policy.scope == SECURITY, phased=True)
        else:
            movable = self._on_offer = self.updater.upgrades(security=False, phased=False)
            offered = {name: self.frozen[name] for name in movable if self._is_behind(name, movable[name])}
        return {name: version for name, version in offered.items() if name not in self._still}

    def _is_behind(self, name: str, offered: str) -> bool:
        version, installed = (self.frozen or {}).get(name), self._installed[name]
        if not version or version == installed:
            return False
        return version == offered or versions.numbers(version) >= versions.numbers(installed)

    def _without_kernel(self, wanted: Mapping[str, str], adding: Mapping[str, str] | None = None) -> Update:
        """`adding` has the only kernel packages that may come."""
        rest = {name: each for name, each in wanted.items() if not self.updater.is_part_of_kernel(name, each)}
        update = self.updater.resolve(rest, self.frozen or {}, self._still, kernels=False)
        if not adding:
            return update
        moving = {name: update.packages[name] for name in update.before}
        return self.updater.resolve({**moving, **adding}, self.frozen or {}, self._still, kernels=True)

    def _with_named_kernel(self, kernel: str, wanted: Mapping[str, str]) -> Update:
        if kernel == self.running:
            return self._without_kernel(wanted)
        trial = self._has_trial_boot()
        adding = self.updater.kernel_packages(kernel, self.running)
        try:
            update = self._without_kernel(wanted, adding)
        except Refusal as refusal:
            if refusal.finding.code != "package_conflict":
                raise
            raise Refusal("kernel_unavailable", f"For kernel {kernel}, {refusal.finding.evidence}") from refusal
        if absent := [name for name in adding if name not in update.packages]:
            raise Refusal("kernel_unavailable", f"For kernel {kernel}, the host cannot have {some(absent)}.")
        return replace(update, kernel=kernel, trial=trial, named=True)

    def _with_newest_kernel(self, wanted: Mapping[str, str]) -> Update:
        # Another build of an installed release would replace the kernel that a failed trial falls back to.
        installed = _installed_kernels()
        rebuilt = {
            name
            for name, version in wanted.items()
            if any(self.updater.is_part_of_kernel(name, version, each) for each in installed)
        }
        wanted = {name: version for name, version in wanted.items() if name not in rebuilt}
        update = self.updater.resolve(wanted, self.frozen or {}, [*self._still, *rebuilt], kernels=True)
        brought = [release for each in update.packages.items() if (release := self.updater.release_of(*each))]
        # One that someone else installed would boot anyway, so it gets its trial too.
        kernel = self._newest([*brought, *installed])
        if kernel == self.running:
            return self._without_kernel(wanted) if brought else update
        try:
            self._refuse_unwanted(kernel, installed)
            trial = self._has_trial_boot()
            return replace(self._completed(update, kernel), kernel=kernel, trial=trial)
        except Refusal as refusal:
            cause = refusal.finding
            self._note("kernel_held", f"Kernel {kernel} is left out. {cause.evidence}", cause.remedy)
            return self._without_kernel(wanted)

    def _newest(self, kernels: Sequence[str]) -> str:
        alike = [each for each in kernels if _flavour(each) == _flavour(self.running)]
        return max([self.running, *alike], key=versions.numbers)

    def _refuse_unwanted(self, kernel: str, installed: Sequence[str]) -> None:
        stored, naming = model.recorded(self.record), "To take it all the same, name it in gpu_node_pool_kernel."
        if kernel in (*self.failed, *stored.failed):
            raise Refusal("kernel_held", "It has failed in this pool.", remedy=naming)
        default = boot.next_kernel(self.running)
        if not stored.held and default != self._newest(installed):
            raise Refusal("kernel_held", f"The boot loader is set to kernel {default}, not the newest.", remedy=naming)

    def _completed(self, update: Update, kernel: str) -> Update:
        """Add the headers and modules that the running kernel has and no metapackage brings."""
        needed = self.updater.kernel_packages(kernel, self.running)
        if needed.keys() - update.packages.keys():
            moving = {name: update.packages[name] for name in update.before}
            update = self.updater.resolve({**needed, **moving}, self.frozen or {}, self._still, kernels=True)
        if absent := [name for name in needed if name not in update.packages]:
            raise Refusal("kernel_unavailable", f"The host cannot have {some(absent)}.")
        return update

    def _has_trial_boot(self) -> bool:
        obstacle = trial_boot.obstacle(self.running)
        if obstacle and self.policy.require_trial_boot:
            raise Refusal("trial_boot_impossible", obstacle, remedy=WITHOUT_TRIAL)
        return not obstacle

    def _account_for(self, wanted: Mapping[str, str], update: Update) -> None:
        if moved := [name for name in (*update.packages, *update.removals) if name in self._still]:
            raise Refusal("package_conflict", f"The update would move {some(moved)}.")
        frozen = self.frozen or {}
        other = [name for name, each in update.packages.items() if frozen.get(name, each) != each]
        behind = [name for name in wanted if name not in update.packages]
        if not update.kernel or update.named:  # What was said of the kernel covers these.
            behind = [name for name in behind if not re.match(r"(linux|kernel)\b", name)]
        gone = [name for name in behind if name in frozen and self._on_offer[name] != frozen[name]]
        if unmet := other + gone:
            listing = some(f"{name} {frozen[name]}" for name in unmet)
            raise Refusal("update_unavailable", f"The host cannot have {listing}.")
        if behind:
            self._note("updates_incomplete", f"These would need a package that must not move: {some(behind, 12)}.")

    def _note(self, code: str, evidence: str, remedy: str = "") -> None:
        self.findings.append(finding(code, evidence, remedy=remedy))


def _installed_kernels() -> list[str]:
    images = [*glob.glob("/boot/vmlinuz-[0-9]*"), *glob.glob("/lib/modules/*/vmlinuz")]
    named = {path.partition("vmlinuz-")[2] or path.split("/")[-2] for path in images}
    return sorted(each for each in named if "-rescue-" not in each)


def _flavour(release: str) -> str:
    """Return "generic" or "cloud-amd64", or EL's architecture with its variant."""
    found = re.search(r"(?:-[a-z]\w*)+$|\.[a-z]\w*(?:\+\w+)?$", release)
    return found[0] if found else ""
