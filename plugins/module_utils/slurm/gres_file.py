"""Keeping the node's lines in its gres.conf, beside whatever else the site has there."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ..basics import commands, files
from ..basics.findings import Refusal, finding, some
from ..basics.outcome import Outcome
from ..health import smi, smi_xml
from ..host.devices import LOCAL
from ..host.observation import Observation
from . import client, gpus
from . import node as slurm

# Later releases know the block by these lines. They must not change.
BEGIN, END = "# BEGIN baremetal.gpu. Changes in this block are undone by its next run.\n", "# END baremetal.gpu\n"
BLOCK = re.compile(f"^{re.escape(BEGIN)}.*?^{re.escape(END)}", re.MULTILINE | re.DOTALL)
ABOUT_GPUS = re.compile(r'^[^#\n]*?(\bName\s*=\s*"?gpu\b|\bAutoDetect\s*=)|^\s*include\s', re.IGNORECASE | re.MULTILINE)


def ensure(host: Observation, outcome: Outcome, apply: bool) -> None:
    if not host.loaded:
        return
    try:
        pending = _plan(host)
    except Refusal as refusal:
        remedy = refusal.finding.remedy if refusal.finding.code == "slurm_gres_not_written" else "Run site.yml again."
        outcome.findings.append(finding("slurm_gres_not_written", refusal.finding.evidence, remedy=remedy))
        return
    outcome.show_files(pending)
    if apply:
        files.replace_all(pending)


def remove(outcome: Outcome, apply: bool) -> None:
    """slurmd does not start while its gres.conf names a device that is gone."""
    path = f"{client.config_folder()}/gres.conf"
    if BLOCK.search(client.run("cat", path).stdout) and not _obstacle(path):
        pending = {path: with_block(files.read(path) or "", []) or None}
        outcome.show_files(pending)
        if apply:
            files.replace_all(pending)


def with_block(text: str, lines: Sequence[str]) -> str:
    block = BEGIN + "".join(f"{each}\n" for each in lines) + END if lines else ""
    if BLOCK.search(text):
        return BLOCK.sub(lambda _found: block, text, count=1)
    return block + text  # First, since shards and MPS must follow their GPUs.


def _plan(host: Observation) -> dict[str, str | None]:
    path = f"{client.config_folder()}/gres.conf"
    if obstacle := _obstacle(path):
        raise Refusal("slurm_gres_not_written", obstacle)
    old = files.read(path) or ""
    if ABOUT_GPUS.search(BLOCK.sub("", old)):
        remedy = "Take those lines out, or set gpu_maintenance_slurm_write_gres to false."
        raise Refusal("slurm_gres_not_written", f"{path} has the site's own lines for GPUs.", remedy=remedy)
    query = smi.call(smi.DEFAULT_TIMEOUT).query
    report = smi_xml.parse(query.stdout) if query else None
    compared = gpus.compare(host, report.gpus if report else [], smi.DEFAULT_TIMEOUT)
    if not compared:
        raise Refusal("slurm_gres_not_written", "Not every GPU answers.", remedy="Mend the GPU, then run site.yml.")
    pending = files.differing({path: with_block(old, compared.lines.gres_conf) or None})
    # slurmd reads the file at any `scontrol reconfigure`, and aborts the jobs whose devices have changed.
    if pending and BLOCK.search(old) and (jobs := slurm.describe(compared.lines.node).jobs):
        evidence = f"Its lines would change under {some(jobs.values())}."
        raise Refusal("slurm_gres_not_written", evidence, remedy="Drain the node, then run site.yml.")
    return pending


def _obstacle(path: str) -> str:
    if os.path.dirname(path) == os.path.dirname(client.FETCHED_CONFIG):
        return "slurmd fetches its configuration from the controller."
    target = client.run("realpath", "--canonicalize-missing", path).stdout.rstrip("\n")
    mounted = commands.run(["findmnt", "--noheadings", "--output=FSTYPE", "--target", os.path.dirname(target)], 20)
    kind = (mounted.stdout.split() or ["an unknown file system"])[-1]
    return "" if kind in LOCAL else f"{path} is on {kind}, which other hosts may share."
