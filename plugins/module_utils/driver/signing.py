"""Whether a kernel will accept the driver's module: the one on disk, or the one that DKMS is about to build."""

from __future__ import annotations

import glob
import shlex
from contextlib import suppress

from ..basics import versions
from ..basics.findings import Finding, Refusal, finding, quote
from ..host import certificates, compression, kernel_module, kernel_options, secure_boot
from ..host.certificates import Signature
from ..host.compression import Corrupt, Unreadable
from ..host.system import System
from ..packages.model import PackageSet
from . import dkms, dkms_key, enrolment
from .dkms_key import Key
from .trust import Trust, Verdict

SOURCES = "/usr/src"


def require_accepted(
    driver: PackageSet, system: System, kernel: str, builds: bool, command_line: str = ""
) -> list[Finding]:
    """Refuse a module that the kernel would reject, and warn where that cannot be known."""
    if not (reason := secure_boot.enforcement(kernel, system.kernel, command_line)):
        return []
    keys = secure_boot.keys()
    config = kernel_options.config(kernel) or kernel_options.config(system.kernel)
    trust = Trust(keys, secure_boot.is_on(), config, secure_boot.built_in(keys))
    key = dkms_key.find(system.distribution, kernel)
    of_key = trust.of_certificate(key.certificate) if key.certificate else Verdict.NOT_ENROLLED
    steps = enrolment.for_key(system.distribution, key, of_key, trust)
    if builds and dkms.is_used_by(driver):
        verdict, seen = _foresee(key, of_key)
    elif not builds and (module := kernel_module.on_disk(kernel)):
        verdict, seen = _judge(module.path, kernel, trust, key)
        seen = f"the module for kernel {kernel} {seen}"
        if dkms.is_used_by(driver):
            steps.append(_rebuild(versions.upstream(driver.version), kernel))
        else:
            steps = ["reinstall the distribution's kernel and its signed module"]
            # Only the running kernel shows its own keys, and a newer one may have more.
            if verdict is Verdict.NOT_ENROLLED and module.signer and kernel != system.kernel:
                verdict, seen = Verdict.UNCERTAIN, f"{seen} in the running kernel"
    else:
        return []  # The distribution signs its modules with a key that is in its kernels.
    if verdict is Verdict.ACCEPTED:
        return []
    if verdict is Verdict.UNCERTAIN:
        return [finding("next_boot_unknown", f"{reason}, and {seen}.")]
    remedy = enrolment.remedy(system.distribution, driver.source, [*steps, "run again"])
    raise Refusal("module_rejected", f"{reason}, and {seen}.", remedy=remedy)


def _foresee(key: Key, verdict: Verdict) -> tuple[Verdict, str]:
    if key.switched_off:
        return Verdict.NOT_ENROLLED, "DKMS is set not to sign modules"
    if key.own_program and verdict is not Verdict.ACCEPTED:
        return Verdict.UNCERTAIN, f"DKMS signs with {key.own_program}, whose key is known only after the build"
    if not key.exists:
        return verdict, f"DKMS has no key yet ({key.private} and {key.public}), so its new one would not be enrolled"
    if not key.certificate:
        return verdict, f"DKMS's {key.public} is no certificate"
    return verdict, f"DKMS would sign the module with {key.public}, which {verdict.value}"


def _judge(path: str, kernel: str, trust: Trust, key: Key) -> tuple[Verdict, str]:
    try:
        signature = certificates.signature(compression.read(path))
    except Unreadable as error:
        return Verdict.UNCERTAIN, f"cannot be read: {error}"
    except (Corrupt, ValueError):
        return Verdict.NOT_ENROLLED, "is damaged, or its signature is"
    if not signature:
        return Verdict.NOT_ENROLLED, "is not signed"
    verdict = trust.of_signature(signature, [key.certificate] if key.certificate else [], _in_tree(kernel))
    return verdict, f"is signed by {quote(signature.signer)}, whose key {verdict.value}"


def _in_tree(kernel: str) -> Signature | None:
    own = (path for path in kernel_module.files_of(kernel) if f"/{kernel}/kernel/" in path and "nvidia" not in path)
    with suppress(StopIteration, OSError, Unreadable, Corrupt, ValueError):
        return certificates.signature(compression.read(next(own)))
    return None


def _rebuild(version: str, kernel: str) -> str:
    trees = (path.split("/")[-2] for path in glob.glob(f"{SOURCES}/nvidia*-{version}/dkms.conf"))
    module = shlex.join(["-m", next(trees, "nvidia").removesuffix(f"-{version}"), "-v", version, "-k", kernel])
    return f"sign the module anew: `dkms build --force {module} && dkms install --force {module}`"
