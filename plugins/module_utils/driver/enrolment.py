"""The steps that make one host accept the module."""

from __future__ import annotations

import os
import shlex

from ..basics import commands
from ..packages.managers import ENTERPRISE_LINUX
from . import dkms_key, sources
from .dkms_key import Key
from .trust import Trust, Verdict

CONFIRM = "reboot the host with its console open, choose Enroll MOK within ten seconds, and give that password"


def remedy(distribution: str, source: str, steps: list[str]) -> str:
    numbered = " ".join(f"({number}) {step[0].upper()}{step[1:]}." for number, step in enumerate(steps, 1))
    if source != sources.PREBUILT and any(each.prebuilt for each in sources.SOURCES.get(distribution, ())):
        signed = f"Set nvidia_driver_source to {sources.PREBUILT}: the distribution's signed modules need no console."
        return f"{signed} Or keep DKMS: {numbered}"
    return numbered


def for_key(distribution: str, key: Key, verdict: Verdict, trust: Trust) -> list[str]:
    """Return what is needed for the modules that DKMS builds from now on, given the verdict on its key."""
    steps = [f"remove try_sign_modules from {dkms_key.FOLDER}"] if key.switched_off else []
    if verdict in (Verdict.ACCEPTED, Verdict.UNCERTAIN):
        return steps
    if not trust.secure_boot:
        return [
            "stop the kernel from demanding signed modules, and reboot; or turn Secure Boot on, with "
            "`mokutil --enable-validation` if shim's validation is off"
        ]
    if verdict is Verdict.PENDING:
        return [*steps, CONFIRM.replace("that password", "the password of `mokutil --import`")]
    needs_key = not key.certificate or verdict is Verdict.REVOKED
    programs = [*(["openssl"] if needs_key or key.is_pem else []), *(["mokutil"] if trust.keys.has_shim else [])]
    if lacking := [name for name in programs if not commands.which(name)]:
        steps.append(f"run `{'dnf' if distribution in ENTERPRISE_LINUX else 'apt-get'} install {' '.join(lacking)}`")
    public = key.public
    if key.private.startswith("pkcs11:") and needs_key:
        steps.append(f"put the DER certificate of a key in the token at {public}")
    elif needs_key:
        steps.append(f"make DKMS's key: `{_new_key(key)}`")
    elif key.is_pem:
        public += ".der"
        steps.append(f"run `{shlex.join(['openssl', 'x509', '-in', key.public, '-outform', 'DER', '-out', public])}`")
    if not trust.keys.has_shim:
        return [*steps, f"add {public} to db in the firmware's setup, since this host boots without shim"]
    return [*steps, f"run `mokutil --import {shlex.quote(public)}`, and choose a password for one use", CONFIRM]


def _new_key(key: Key) -> str:
    folders = sorted({os.path.dirname(key.private), os.path.dirname(key.public)})
    request = ["openssl", "req", "-new", "-x509", "-nodes", "-days", "36500", "-newkey", "rsa:2048"]
    request += ["-subj", "/CN=DKMS module signing key", "-addext", "extendedKeyUsage=codeSigning"]
    request += ["-keyout", key.private, "-outform", "DER", "-out", key.public]
    return f"{shlex.join(['mkdir', '-p', *folders])} && {shlex.join(request)}"
