"""Judging the container stack: the toolkit, containerd and the CDI specs."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Iterator, Mapping

from ..basics import versions
from ..basics.codes.entry import FATAL, WARNING
from ..basics.files import read_value
from ..basics.findings import Finding, finding, quote, some
from ..containerd import cri
from ..containerd.handlers import HANDLER, Handler, Runtimes
from ..containerd.inspection import Inspection
from ..host.distributions import MICROK8S
from ..host.kubelet import Kubelet
from ..packages.model import Installed
from ..toolkit import cdi, runtime_settings
from ..toolkit.adoption import PACKAGES

FIXED_IN = {
    (1, 16, 2): "CVE-2024-0132, CVE-2024-0133",
    (1, 17, 0): "CVE-2024-0134",
    (1, 17, 3): "CVE-2024-0135 to CVE-2024-0137",
    (1, 17, 4): "CVE-2025-23359",
    (1, 17, 8): "CVE-2025-23266, CVE-2025-23267",
    (1, 19, 1): "CVE-2026-24260",
}
HANDLER_TABLE = re.compile(r"^[^#\n]*(?i:runtimes)[\"']?\.[\"']?nvidia[\"']?[\].]", re.MULTILINE)
DISTRUSTS_VARIABLE = re.compile(rf"^\s*{runtime_settings.TRUST_VARIABLE}\s*=\s*false", re.MULTILINE)


def toolkit(installed: Mapping[str, Installed]) -> Iterator[Finding]:
    present = {name: versions.upstream(installed[name].version) for name in PACKAGES if name in installed}
    if len(set(present.values())) > 1:
        yield finding("toolkit_skew", f"Installed: {some(f'{name} {version}' for name, version in present.items())}.")
    oldest = min(present.values(), key=versions.numbers, default=None)
    if oldest and (flaws := [names for fixed, names in FIXED_IN.items() if versions.numbers(oldest) < fixed]):
        yield finding("toolkit_vulnerable", f"Toolkit {oldest} has {', '.join(reversed(flaws))}.")


def configuration(found: Inspection, serves_kubelet: bool) -> Iterator[Finding]:
    severity = FATAL if serves_kubelet else WARNING
    if found.present.error:
        evidence = f"containerd {found.release} will not start with its files: {quote(found.present.error)}."
        yield finding("containerd_config_invalid", evidence, severity=severity)
    elif found.present.cri_error:
        evidence = f"CRI does not load with the files of containerd {found.release}: {found.present.cri_error}."
        yield finding("containerd_config_invalid", evidence, severity=severity)
    elif found.present.cri_disabled and serves_kubelet:
        yield finding("cri_disabled", f"disabled_plugins in {found.root.path} or an import lists the CRI plugin.")
    elif found.cri_failure and not serves_kubelet:  # `daemon` reports it for the kubelet.
        yield finding("cri_unavailable", f"containerd logged {quote(found.cri_failure)}.", severity=WARNING)
    elif not HANDLER_TABLE.search(found.present.text):
        # Toolkit 1.18.0 wrote to config.d.
        for path in sorted(glob.glob(f"{glob.escape(os.path.dirname(found.root.path))}/conf*.d/*.toml")):
            if HANDLER_TABLE.search(read_value(path)):
                imported = any(each.path == path for each in found.tree)
                why = "its config version or a later import cancels it" if imported else "no imports entry covers it"
                yield finding("drop_in_unread", f"{path} defines the handler, but {why}.", severity=severity)


def daemon(kubelet: Kubelet, found: Inspection | None) -> Iterator[Finding]:
    """Ask the runtime that the kubelet uses, which need not be the containerd on the path."""
    # MicroK8s serves GPUs under a handler of another name too. Its runtime has a check of its own.
    if "containerd" not in kubelet.socket or kubelet.socket == MICROK8S.socket:
        return
    owner = kubelet.distribution
    running = cri.running(kubelet.socket)
    release = versions.numbers(found.release) if found and found.socket == kubelet.socket else None
    if not running:
        logged = f" containerd logged {quote(found.cri_failure)}." if release and found and found.cri_failure else ""
        remedy = f"Read {owner.log}." if owner else ""
        yield finding("cri_unavailable", f"The kubelet uses {kubelet.socket}.{logged}", remedy=remedy)
    elif not running.nvidia:
        stale = release and found and HANDLER_TABLE.search(found.present.text)
        remedy = "Restart containerd; its files already have the handler." if stale else ""
        if owner:
            remedy = f"Run site.yml, and then rollout.yml if that has staged the restart of {owner.title}."
        yield finding("runtime_handler_missing", f"CRI at {kubelet.socket} lists no such handler.", remedy=remedy)
    else:
        yield from _handler(running, running.nvidia, kubelet, release)


def _handler(
    running: Runtimes, handler: Handler, kubelet: Kubelet, release: tuple[int, ...] | None
) -> Iterator[Finding]:
    if handler.binary.startswith("/") and not os.access(handler.binary, os.X_OK):
        yield finding("toolkit_missing", f"The nvidia handler runs {handler.binary}, which is absent.")
    if release and release >= (1, 7) and not running.cdi:
        yield finding("cdi_disabled", "The running containerd has enable_cdi off.")
    # From 2.0 the kubelet takes the default handler's cgroup driver, whatever its own file says.
    if release and release < (2,) and kubelet.cgroup_driver:
        wanted = kubelet.cgroup_driver == "systemd"
    else:
        wanted = (running.default_handler or handler).systemd_cgroup
    if handler.systemd_cgroup != wanted:
        driver = "systemd" if wanted else "cgroupfs"
        evidence = f"The handler has SystemdCgroup={handler.systemd_cgroup}; the kubelet uses {driver}."
        yield finding("cgroup_driver_mismatch", evidence)
    if running.default == HANDLER and not DISTRUSTS_VARIABLE.search(read_value(runtime_settings.PATH)):
        yield finding("nvidia_is_default_runtime", "default_runtime_name is nvidia.")


def cdi_specs(specs: list[cdi.Spec], containerd_release: str | None) -> Iterator[Finding]:
    shadowed = set()
    for first, second in itertools.combinations(specs, 2):
        if first.kind == second.kind and first.devices & second.devices:
            shadowed.add(first.path)
            severity = FATAL if os.path.dirname(first.path) == os.path.dirname(second.path) else WARNING
            yield finding(
                "cdi_spec_duplicate", f"{first.path} and {second.path} both define {first.kind}.", severity=severity
            )
    readable = containerd_release and cdi.newest_readable(containerd_release)
    for spec in specs:
        if evidence := cdi.staleness(spec):
            # The device plugin rewrites its own spec when it starts, so a stale one must not keep it off the node.
            in_use = spec.kind == cdi.HOST_KIND and spec.path not in shadowed
            yield finding("cdi_spec_stale", evidence, severity=FATAL if in_use else WARNING)
        if readable and versions.numbers(spec.version) > versions.numbers(readable):
            evidence = (
                f"{spec.path} has version {spec.version}; containerd {containerd_release} reads up to {readable}."
            )
            yield finding("cdi_spec_too_new", evidence)
