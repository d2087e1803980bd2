"""NodePool manifests from the user's project, read as data: every scalar is text, and none is a template."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.basics.findings import Refusal, quote
from ...module_utils.basics.versions import driver_version
from ...module_utils.driver.request import FLAVOURS
from ...module_utils.pools.status import STRATEGIES
from ...module_utils.toolkit.ensure import toolkit_version
from ..basics import documents, parsers

OUR_GROUP = "baremetal.gpu"
GROUPS = (OUR_GROUP, "compute.coreweave.com")
API_VERSIONS = tuple(f"{group}/v1alpha1" for group in GROUPS)
STRATEGY_FIELD = "nodeConfigurationUpdateStrategy"
CLOUD_FIELDS = (
    "autoscaling computeClass image instanceType lifecycle maxNodes minNodes nodeAnnotations nodeLabels nodeTaints "
    "prefill targetNodes targetRacks"
).split()
SUFFIXES = (".yml", ".yaml", ".json")

MOST_FILES = 1000


@dataclass(frozen=True)
class Manifest:
    """What one manifest asks for. A field that it leaves out is blank."""

    name: str
    source: str
    version: str
    flavour: str
    toolkit: str
    strategy: str
    cloud_only: list[str]
    """The dotted names of its fields that only a cloud can serve."""


def load(paths: Sequence[str]) -> dict[str, Manifest]:
    """Return the pools in these files and folders, by name."""
    reader = documents.Reader()
    pools: dict[str, Manifest] = {}
    for path, files in _listing(paths).items():
        found = [manifest for file in files for manifest in _manifests(file, reader.documents(file))]
        if not found:
            raise _no_pool(path)
        for manifest in found:
            _check_agreement(pools.setdefault(manifest.name, manifest), manifest)
    return pools


def _invalid(evidence: str, remedy: str) -> Refusal:
    return Refusal("invalid_setting", evidence, remedy=remedy)


def _no_pool(path: Path) -> Refusal:
    return _invalid(f"{path} holds no NodePool.", f"A pool has kind NodePool and apiVersion {API_VERSIONS[0]}.")


def _listing(paths: Sequence[str]) -> dict[Path, list[Path]]:
    listing: dict[Path, list[Path]] = {}
    room = MOST_FILES
    for path in dict.fromkeys(map(Path, paths)):
        try:
            listing[path] = sorted(itertools.islice(_files(path), room + 1))
        except OSError as error:
            raise documents.unreadable(path, error) from error
        room -= len(listing[path])
        if room < 0:
            raise _invalid(
                f"With {path} there are more than {MOST_FILES} manifest files.", "Keep pools in a folder of their own."
            )
    return listing


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        return iter([path])
    # Editors and macOS leave hidden companions that have the same suffix.
    return (each for each in path.iterdir() if each.suffix.lower() in SUFFIXES and not each.name.startswith("."))


def _manifests(file: Path, found: list[Any]) -> list[Manifest]:
    objects = [each for document in found for each in _unpacked(document) if isinstance(each, dict)]
    # A folder may hold other Kubernetes objects, but an emptied file would drop its pool unnoticed.
    if not any("kind" in each or "apiVersion" in each for each in objects):
        raise _no_pool(file)
    return [_manifest(file, each) for each in objects if _is_pool(file, each)]


def _unpacked(document: Any) -> list[Any]:
    if isinstance(document, dict) and document.get("kind") in ("List", "NodePoolList"):
        document = document.get("items")
    return document if isinstance(document, list) else [document]


def _is_pool(file: Path, document: dict[str, Any]) -> bool:
    """Pass over what is plainly something else, and refuse what was meant to be a pool."""
    api, kind = _text(f"{file}: apiVersion", document.get("apiVersion")), _text(f"{file}: kind", document.get("kind"))
    if kind == "NodePool" and api in API_VERSIONS:
        return True
    group = api.partition("/")[0].lower()
    near_kind = not kind or _nearest(kind, ["NodePool"], 0.85)
    near_group = "." not in group or _nearest(group, GROUPS, 0.85)
    if group == OUR_GROUP or ((kind or group) and near_kind and near_group):
        raise _invalid(
            f"{file} has an object of kind {quote(kind)} and apiVersion {quote(api)}.",
            f"Write kind NodePool, and apiVersion {' or '.join(API_VERSIONS)}.",
        )
    return False


def _manifest(file: Path, document: dict[str, Any]) -> Manifest:
    _section(f"{file}: the NodePool", document, ["apiVersion", "kind", "metadata", "spec", "status"])
    metadata = _mapping(f"{file}: metadata", document.get("metadata"))
    name = parsers.kubernetes_name(f"{file}: metadata.name", _text(f"{file}: metadata.name", metadata.get("name")))
    at = f"{file}, pool {name}: spec"
    spec = _section(at, document.get("spec"), ["gpu", STRATEGY_FIELD, *CLOUD_FIELDS])
    gpu = _section(f"{at}.gpu", spec.get("gpu"), ["version", "moduleFlavour", "toolkitVersion"])
    strategy = _section(f"{at}.{STRATEGY_FIELD}", spec.get(STRATEGY_FIELD), ["type"])
    return Manifest(
        name=name,
        source=str(file),
        version=_value(f"{at}.gpu", gpu, "version", driver_version),
        flavour=_value(f"{at}.gpu", gpu, "moduleFlavour", _choice(FLAVOURS)),
        toolkit=_value(f"{at}.gpu", gpu, "toolkitVersion", toolkit_version),
        strategy=_value(f"{at}.{STRATEGY_FIELD}", strategy, "type", _choice(STRATEGIES)),
        cloud_only=[f"spec.{field}" for field in CLOUD_FIELDS if field in spec],
    )


def _mapping(at: str, value: Any) -> dict[str, Any]:
    if value and not isinstance(value, dict):
        raise _invalid(f"{at} is not a mapping.", "Put its fields on indented lines below it.")
    return value or {}


def _section(at: str, value: Any, fields: Sequence[str]) -> dict[str, Any]:
    section = _mapping(at, value)
    for field in section:
        if field not in fields:
            meant = _nearest(field, fields, 0.7)
            remedy = f"Did you mean {meant}?" if meant else f"Check its indentation. Known here: {', '.join(fields)}."
            raise _invalid(f"{at} has the unknown field {quote(field)}.", remedy)
    return section


def _text(at: str, value: Any) -> str:
    if isinstance(value, (dict, list)) or len(value or "") > 253:
        raise _invalid(f"{at} is not one short value.", "Write it out plainly: a manifest is not a template.")
    return (value or "").strip()


def _value(at: str, section: dict[str, Any], field: str, parse: parsers.Parser) -> str:
    text = _text(f"{at}.{field}", section.get(field))
    return str(parse(f"{at}.{field}", text)) if text else ""


def _choice(choices: Sequence[str]) -> parsers.Parser:
    def parse(name: str, value: str) -> str:
        if not (chosen := _nearest(value, choices, 1)):
            raise parsers.invalid(name, value, f"Write one of: {', '.join(choices)}.")
        return chosen

    return parse


def _nearest(word: str, choices: Sequence[str], likeness: float) -> str:
    folded = {choice.lower(): choice for choice in choices}
    return "".join(folded[each] for each in difflib.get_close_matches(word[:253].lower(), folded, 1, likeness))


def _check_agreement(first: Manifest, second: Manifest) -> None:
    for field in ("version", "flavour", "toolkit", "strategy"):
        one, other = getattr(first, field), getattr(second, field)
        if one != other:
            raise _invalid(
                f"Pool {first.name} has the {field} {one!r} in {first.source}, and {other!r} in {second.source}.",
                "Keep one manifest for each pool.",
            )
