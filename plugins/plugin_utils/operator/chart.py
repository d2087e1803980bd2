"""What a chart accepts. It has no values schema, so that is put together from its defaults, templates and CRD."""

from __future__ import annotations

import re
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

POLICY_CRD = "clusterpolicies.nvidia.com"
# Helm hands these to subcharts, and Rancher writes into global.
NOT_THE_CHARTS_OWN = ("global", "node-feature-discovery")
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Shape:
    """One value. With no children it takes anything."""

    children: dict[str, Shape] = field(default_factory=dict)
    free_form: bool = False
    boolean: bool = False
    choices: list[str] = field(default_factory=list)

    def child(self, name: str) -> Shape:
        return self.children.setdefault(name, Shape())


@dataclass(frozen=True)
class Contents:
    defaults: dict[str, Any]
    crds: list[dict[str, Any]]
    templates: str = ""

    @classmethod
    def of(cls, path: str) -> Contents:
        texts = dict(_files(Path(path)))
        crds = [
            each
            for name, text in texts.items()
            if name.startswith("crds/")
            for each in yaml.load_all(text, LOADER)
            if each
        ]
        templates = "\n".join(text for name, text in texts.items() if name.startswith("templates/"))
        return cls(yaml.load(texts.get("values.yaml", ""), LOADER) or {}, crds, templates)

    def shape(self) -> Shape:
        root = Shape()
        _add_defaults(root, self.defaults)
        for reference in set(re.findall(r"\.Values((?:\.\w+)+)", self.templates)):
            shape = root
            for name in reference.split(".")[1:]:
                shape = shape.child(name)
        for crd in [each for each in self.crds if each["metadata"]["name"] == POLICY_CRD]:
            schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
            _add_schema(root, schema.get("properties", {}).get("spec", {}))
        for name in NOT_THE_CHARTS_OWN:
            root.child(name).free_form = True
        return root


def _add_defaults(shape: Shape, value: Any) -> None:
    shape.boolean = isinstance(value, bool)
    shape.free_form = value == {}
    for name, item in value.items() if isinstance(value, Mapping) else ():
        _add_defaults(shape.child(name), item)
        shape.child(name).free_form |= name in ("annotations", "labels", "affinity", "resources")


def _add_schema(shape: Shape, schema: Mapping[str, Any]) -> None:
    shape.choices = schema.get("enum", [])
    shape.boolean |= schema.get("type") == "boolean"
    shape.free_form |= "additionalProperties" in schema
    for name, item in schema.get("properties", {}).items():
        _add_schema(shape.child(name), item)


def _files(chart: Path) -> Iterator[tuple[str, str]]:
    if chart.is_dir():
        paths = (path for path in chart.rglob("*") if path.is_file())
        yield from ((str(path.relative_to(chart)), path.read_text(errors="replace")) for path in paths)
        return
    with tarfile.open(chart) as archive:
        for member in archive:
            if stream := archive.extractfile(member):
                yield member.name.partition("/")[2], stream.read().decode(errors="replace")
