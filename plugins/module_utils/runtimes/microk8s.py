"""MicroK8s makes containerd's file from a template at each start. It has no imports, so our lines go into that."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..basics import files, systemd
from ..basics.findings import Finding, Refusal, finding, quote
from ..containerd import config_tree, daemon, dumps
from ..containerd.handlers import HANDLER, SHIM, Runtimes
from ..containerd.journal import Journal
from ..host.distributions import MICROK8S, MICROK8S_DATA, MICROK8S_SNAP
from ..host.workload import Workload
from . import bundled, drop_ins
from .interface import RESTART, Files, Plan, Request

UNIT = "snap.microk8s.daemon-containerd.service"
TEMPLATE, GENERATED = f"{MICROK8S_DATA}/args/containerd-template.toml", f"{MICROK8S_DATA}/args/containerd.toml"
EXECUTABLE, SNAP_YAML = f"{MICROK8S_SNAP}/bin/containerd", f"{MICROK8S_SNAP}/meta/snap.yaml"
FILLED_IN = {
    "SNAP": MICROK8S_SNAP,
    "SNAP_DATA": MICROK8S_DATA,
    "SNAPSHOTTER": "overlayfs",
    "RUNTIME": "runc",
    "RUNTIME_TYPE": SHIM,
}
DEFAULT = "default_runtime_name"
# Each line that is added or set aside says so itself, so that it can be undone whatever else has been edited since.
ADDED, SET_ASIDE = "  # baremetal.gpu", "# Before baremetal.gpu: "


class MicroK8s(bundled.Bundled):
    name = "microk8s"

    def plan(self, request: Request, journal: Journal) -> Plan:
        if strict := _strictness():
            return Plan(findings=[strict])
        self.refuse_if_silent()
        present = files.read(TEMPLATE)
        if present is None:
            raise Refusal("runtime_config_invalid", f"{TEMPLATE} is absent.")
        text = without_ours(present)
        dump = _dump(text)
        theirs, version = _runtimes(dump), 3 if re.search(r"^version *= *[3-9]", text, re.MULTILINE) else 2
        table = bundled.cri_table(version)
        if not theirs.cdi and "enable_cdi" in dumps.plugin(dump):
            text = with_value(text, table, "enable_cdi", True)
        ours = "\n".join(line for line in present.split("\n") if line.endswith(ADDED))
        asked, written = request.set_as_default, drop_ins.value_in(ours, DEFAULT)
        default = written if asked is None else HANDLER if asked else "runc" if theirs.default == HANDLER else None
        if default and default != theirs.default:
            text = with_value(text, f"{table}.containerd", DEFAULT, default)
        if not theirs.nvidia:
            text = with_lines(text, bundled.handler_tables(version, theirs.default_handler))
        is_stale = self.running and bundled.lacking(self.running, self.can_have_cdi, asked)
        return Plan({TEMPLATE: text}, RESTART if is_stale else "", partial(self.lacks, asked))

    def plan_removal(self, journal: Journal) -> Plan:
        present = files.read(TEMPLATE)
        if present is None or without_ours(present) == present:
            return Plan()
        return Plan({TEMPLATE: without_ours(present)}, RESTART if self.running else "", self.silence)

    def validate(self, edits: Files) -> None:
        _dump(edits[TEMPLATE] or "")

    def shown(self, text: str) -> str:
        return config_tree.masked(text)

    def complaint(self) -> str:
        lines = systemd.log(self.unit)
        return daemon.failure_in(lines) or lines[-1]

    def findings(self) -> Iterator[Finding]:
        if strict := _strictness():
            yield strict
        elif not self.running and self.service.meant_to_run:
            yield finding(
                "runtime_unavailable", f"MicroK8s does not answer at {self.socket}.", remedy=f"Read {self.log}."
            )
        elif self.running and not self.running.nvidia:
            yield finding("runtime_lacks_gpus", "MicroK8s has no handler named nvidia, which the Operator's pods use.")
        else:
            yield from super().findings()


def without_ours(text: str) -> str:
    return "\n".join(line.removeprefix(SET_ASIDE) for line in text.split("\n") if not line.endswith(ADDED))


def with_lines(text: str, lines: str) -> str:
    added = "\n".join(line + ADDED for line in lines.rstrip("\n").split("\n"))
    return f"{text}{added}\n" if text.endswith("\n") else f"{text}\n{added}"


def with_value(text: str, table: str, key: str, value: object) -> str:
    lines, setting = text.split("\n"), f"{key} = {json.dumps(value)}"
    headers = [at for at, line in enumerate(lines) if line.lstrip().startswith("[")]
    start = next((at for at in headers if _name(lines[at]) == _name(table)), None)
    if start is None:
        return with_lines(text, f"[{table}]\n{setting}")
    for at in range(start + 1, next((each for each in headers if each > start), len(lines))):
        if re.match(rf"\s*{key}\s*=", lines[at]):
            lines[at] = SET_ASIDE + lines[at]
    lines.insert(start + 1, setting + ADDED)
    return "\n".join(lines)


def _name(header: str) -> list[str]:
    return [dumps.unquote(each) for each in dumps.NAME.findall(header.partition("]")[0])]


def _dump(template: str) -> dict[str, Any]:
    text = re.sub(r"\$\{(\w+)\}", lambda found: FILLED_IN.get(found[1], found[0]), template)
    dump = config_tree.dump(EXECUTABLE, GENERATED, {GENERATED: text})
    if reason := dump.error or dump.cri_error:
        raise Refusal("runtime_config_invalid", f"Of what {TEMPLATE} becomes, containerd says {quote(reason)}.")
    return dumps.parse(dump.text)


def _runtimes(dump: dict[str, Any]) -> Runtimes:
    default, handlers = dumps.runtimes(dump)
    return Runtimes.of(default, bool(dumps.plugin(dump).get("enable_cdi")), handlers)


def _strictness() -> Finding | None:
    if not re.search(r"^confinement: *strict", files.read_value(SNAP_YAML), re.MULTILINE):
        return None
    evidence = "MicroK8s is a strictly confined snap, which cannot run the host's NVIDIA runtime."
    return finding("runtime_lacks_gpus", evidence, remedy="Install MicroK8s from a classic channel.")


def find(workload: Workload) -> MicroK8s | None:
    return MicroK8s(MICROK8S, UNIT) if bundled.unit_of(MICROK8S, workload) else None
