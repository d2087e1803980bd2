"""All that the summary of a bundle is made from."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import IO

from ...module_utils.basics.disks import MIB
from ...module_utils.basics.findings import Finding
from ...module_utils.health import smi_xml
from ...module_utils.health.smi_xml import Reading
from ...module_utils.support.evidence import Incident
from ...module_utils.support.inspection import Inspection
from ...module_utils.support.model import GPU_REPORT, Gap
from ..cluster.nodes import Node
from ..power.report import Report

XID = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\S* .*?(?:NVRM: |(?=SXid))(S?Xid \([^)]{7,40}\): \d+)")
MOST_XIDS = 200


@dataclass
class Case:
    host_name: str
    at: int
    seen: Inspection | None = None
    findings: list[Finding] = field(default_factory=list)
    node: Node | None = None
    bmc: Report | None = None
    incidents: dict[str, Incident] = field(default_factory=dict)
    readings: dict[str, list[Reading]] = field(default_factory=dict)
    """nvidia-smi's reports, the latest first, by their folder in the bundle. That of today's is ""."""
    xids: dict[tuple[str, str], str] = field(default_factory=dict)
    """When each log first has each Xid of each GPU."""
    gaps: list[Gap] = field(default_factory=list)

    def learn(self, name: str, stream: IO[bytes]) -> None:
        """Read what the summary needs of one of the host's files."""
        if name.endswith(GPU_REPORT) and (report := smi_xml.parse(stream.read(16 * MIB).decode(errors="replace"))):
            self.readings[name.removesuffix(GPU_REPORT).rstrip("/")] = report.gpus
        elif name.endswith("/kernel.log"):
            for found in filter(None, (XID.match(line) for line in stream if b"Xid" in line)):
                if len(self.xids) < MOST_XIDS:
                    self.xids.setdefault((name, found[2].decode(errors="replace")), found[1].decode())
