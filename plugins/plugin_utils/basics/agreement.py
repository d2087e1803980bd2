"""Settings that every host of a pool must share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from ...module_utils.basics.findings import Refusal

T = TypeVar("T")


def shared(pool: str, by_host: Mapping[str, T], variables: Mapping[str, str]) -> T:
    """Return the first host's value, if all agree on the fields that `variables` maps to their variables' names."""
    (first, value), *others = by_host.items()
    for host, other in others:
        for field, variable in variables.items():
            if (ours := getattr(value, field)) != (theirs := getattr(other, field)):
                evidence = f"In pool {pool}, {variable} is {ours!r} for {first} and {theirs!r} for {host}."
                raise Refusal("pool_conflict", evidence)
    return value
