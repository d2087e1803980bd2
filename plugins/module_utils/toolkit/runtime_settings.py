"""The NVIDIA runtime's own settings. Its packages rewrite the file, so keys are managed and not bytes."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..basics import commands, files
from ..basics.findings import Refusal, quote, shown
from ..basics.outcome import Outcome

PATH = "/etc/nvidia-container-runtime/config.toml"
TRUST_VARIABLE = "accept-nvidia-visible-devices-envvar-when-unprivileged"


def parse(name: str, value: object) -> dict[str, str]:
    """Return each value as `nvidia-ctk config --set` takes it."""
    if not isinstance(value, Mapping):
        raise Refusal("invalid_setting", f"{name} is not a mapping.")
    settings = {str(key): _text(item) for key, item in value.items()}
    for key, text in settings.items():
        if not re.fullmatch(r"\w[\w.-]*", key) or not text.isprintable() or isinstance(value.get(key), Mapping):
            remedy = "Write flat keys with dots, as in {nvidia-container-runtime.log-level: debug}."
            raise Refusal("invalid_setting", f"{name} has the entry {shown(key)}.", remedy=remedy)
    return settings


def ensure(settings: Mapping[str, str], outcome: Outcome, apply: bool) -> None:
    if not settings or not commands.which("nvidia-ctk"):
        return
    command = ["nvidia-ctk", "config", f"--config-file={PATH}"]
    wanted = commands.run([*command, *(word for key, text in settings.items() for word in ("--set", f"{key}={text}"))])
    if not wanted.ok:
        raise Refusal("invalid_setting", f"nvidia-ctk rejects the runtime's settings: {quote(wanted.stderr)}.")
    if wanted.stdout != commands.must(command):
        outcome.show_files({PATH: wanted.stdout})
        if apply:
            files.replace(PATH, wanted.stdout)


def _text(item: object) -> str:
    if isinstance(item, list):
        return ":".join(map(_text, item))
    return str(item).lower() if isinstance(item, bool) else str(item)
