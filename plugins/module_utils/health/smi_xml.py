"""Reading `nvidia-smi -q -x`. Elements come and go within a schema, so each is probed by name."""

from __future__ import annotations

import re
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..host import pci

NOT_A_VALUE = re.compile(
    r"\[?(N/A|Unknown Error|GPU (is lost|requires reset)|Insufficient Permissions|Not Supported|.*[Dd]eprecated.*)\]?|"
)


@dataclass(frozen=True)
class Reading:
    """One GPU's part of the report."""

    element: Element

    def text(self, *paths: str) -> str | None:
        """Return the first of these elements that has a value."""
        values = (self.element.findtext(path, "").strip() for path in paths)
        return next((value for value in values if not NOT_A_VALUE.fullmatch(value)), None)

    def number(self, *paths: str) -> int | None:
        found = re.match(r"\d{1,20}", self.text(*paths) or "", re.ASCII)
        return int(found[0]) if found else None

    @property
    def address(self) -> str | None:
        return pci.address_in(self.text("pci/pci_bus_id") or "") or pci.address_in(self.element.get("id", ""))

    @property
    def mig_instances(self) -> int:
        return len(self.element.findall("mig_devices/mig_device"))

    @property
    def is_guest(self) -> bool:
        return self.text("gpu_virtualization_mode/virtualization_mode") in ("Pass-Through", "VGPU")

    @property
    def lost(self) -> bool:
        return self.says("GPU is lost")

    def says(self, words: str) -> bool:
        return any(words in text for text in self.element.itertext())


@dataclass(frozen=True)
class Report:
    driver_version: str | None
    gpus: list[Reading]


def parse(output: str) -> Report | None:
    """Return None unless the output holds one whole report. Warnings may stand around it, or inside it."""
    start, end = output.find("<nvidia_smi_log>"), output.rfind("</nvidia_smi_log>")
    if not 0 <= start < end:
        return None
    # Process names are not escaped by every driver, and a job's name must not make its host look sick.
    body = re.sub(r"<process_name>.*?</process_name>", "", output[start:end], flags=re.DOTALL)
    try:
        root = ElementTree.fromstring(body + "</nvidia_smi_log>")
    except (ElementTree.ParseError, ValueError):
        return None
    gpus = [Reading(each) for each in root.findall("gpu")]
    whole = gpus and all(gpu.address and gpu.element.find("product_name") is not None for gpu in gpus)
    return Report(Reading(root).text("kmd_version", "driver_version"), gpus) if whole else None
