"""The chart's values: what the user's variables mean, and whether the chart knows them. Pure."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils.basics.findings import Refusal, some
from ..basics.mappings import merged as merged
from .chart import Shape

Values = dict[str, Any]
Path = tuple[str, ...]
REQUIRED: Values = {"driver": {"enabled": False}, "toolkit": {"enabled": False}, "cdi": {"enabled": True}}
NVIDIA_REGISTRY = "nvcr.io"
IMAGE_KEYS = ("repository", "image", "version", "imagePullSecrets", "imagePullPolicy")
# These only watch the GPUs, or are off. Any other section, such as a later chart's, counts as one that jobs depend on.
BYSTANDERS = "dcgm dcgmExporter nodeStatusExporter validator driver toolkit gds gdrcopy psa global".split()


def desired(options: Mapping[str, Any], defaults: Values) -> Values:
    """Return the values that the variables ask for. gpu_operator_values has the last word."""
    values: Values = {}
    if (replicas := options["time_slicing_replicas"] or 0) > 1:
        # The plugin does not watch its ConfigMap, but a new entry name makes the Operator restart it.
        name, resources = f"replicas-{replicas}", [{"name": "nvidia.com/gpu", "replicas": replicas}]
        data = {name: json.dumps({"version": "v1", "sharing": {"timeSlicing": {"resources": resources}}})}
        values["devicePlugin"] = {"config": {"create": True, "name": "time-slicing", "default": name, "data": data}}
    if options["mig_strategy"]:
        values["mig"] = {"strategy": options["mig_strategy"]}
    if options["dcgm_exporter"] is not None:
        values["dcgmExporter"] = {"enabled": options["dcgm_exporter"]}
    values = merged(
        merged(_images(defaults, options["registry"], options["image_pull_secret"]), values), options["values"]
    )
    for path in [path for path in differences(merged(REQUIRED, values), REQUIRED) if path in dict(leaves(REQUIRED))]:
        remedy = "Remove it: the hosts provide the driver and the toolkit, and pods get GPUs through CDI."
        raise Refusal("invalid_setting", f"gpu_operator_values overrides {'.'.join(path)}.", remedy=remedy)
    return values


def check(values: Values, shape: Shape, version: str) -> None:
    if mistakes := list(_mistakes(values, shape, ())):
        remedy = "Correct gpu_operator_values; Helm would silently ignore or misread these."
        raise Refusal("invalid_setting", f"For chart {version}: {some(mistakes)}.", remedy=remedy)


def differences(first: Values, second: Values) -> list[Path]:
    old, new = ({path: json.dumps(value) for path, value in leaves(each)} for each in (first, second))
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def disturbs_jobs(old: Values, new: Values) -> bool:
    """Restarting an operand harms no running pod; removing one, or changing how GPUs are shared, can."""
    configs = (at(old, ("devicePlugin", "config", "data")) or {}).values()
    return any(re.search(r"\bmps[\"']?\s*:", str(each)) for each in configs) or bool(disturbing(old, new))


def disturbing(old: Values, new: Values) -> list[Path]:
    return [path for path in differences(old, new) if not _is_harmless(path)]


def at(values: Any, path: Path) -> Any:
    """Return the value at a path, or None if there is none."""
    for name in path:
        values = values.get(name) if isinstance(values, dict) else None
    return values


def nested(entries: Mapping[Path, Any]) -> Values:
    """Return the values that have these leaves."""
    values: Values = {}
    for path, value in entries.items():
        for name in reversed(path):
            value = {name: value}
        values = merged(values, value)
    return values


def _is_harmless(path: Path) -> bool:
    if len(path) == 1:  # A null in place of a section removes its defaults.
        return False
    return (path[-1] in IMAGE_KEYS and "data" not in path) or (path[0] in BYSTANDERS and path[-1] != "enabled")


def _images(defaults: Values, registry: str, secret: str) -> Values:
    values: Values = {
        name: inner
        for name, item in defaults.items()
        if isinstance(item, dict) and (inner := _images(item, registry, secret))
    }
    if str(defaults.get("repository", "")).startswith(f"{NVIDIA_REGISTRY}/"):
        values |= {"repository": defaults["repository"].replace(NVIDIA_REGISTRY, registry, 1)} if registry else {}
        values |= {"imagePullSecrets": [secret]} if secret and "imagePullSecrets" in defaults else {}
    return values


def leaves(values: Values, prefix: Path = ()) -> Iterator[tuple[Path, Any]]:
    for name, value in values.items():
        yield from leaves(value, (*prefix, name)) if isinstance(value, dict) else [((*prefix, name), value)]


def _mistakes(value: Any, shape: Shape, path: Path) -> Iterator[str]:
    where = ".".join(path)
    if value is None or shape.free_form:
        return
    if shape.boolean and not isinstance(value, bool):
        yield f"{where} must be true or false, without quotes"
    elif shape.choices and value not in shape.choices:
        yield f"{where} must be one of {', '.join(shape.choices)}"
    elif shape.children and not isinstance(value, dict):
        yield f"{where} must be a mapping"
    for name, item in value.items() if shape.children and isinstance(value, dict) else ():
        if name in shape.children:
            yield from _mistakes(item, shape.children[name], (*path, name))
        else:
            close = "".join(
                f" (did you mean `{'.'.join((*path, each))}`?)"
                for each in difflib.get_close_matches(name, shape.children, 1)
            )
            yield f"there is no value `{'.'.join((*path, name))}`{close}"
