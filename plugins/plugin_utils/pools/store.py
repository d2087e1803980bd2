"""Where pools are kept: in the cluster if there is one, and otherwise in the best of the hosts' copies."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from ...module_utils.basics.findings import Finding, finding
from ...module_utils.pools.status import PoolStatus, Spec
from ..cluster import events
from ..cluster.api import CRDS, ApiError, Cluster, Conflict, retrying
from ..cluster.nodes import PREFIX, Node
from . import nodepool
from .nodepool import Json

FOLDER = f"/apis/{PREFIX}/v1alpha1/nodepools"
CRD_PATIENCE = 15
"""Seconds for the API server to start serving a new CRD."""


class Pools:
    def __init__(self, cluster: Cluster | None, copies: Iterable[PoolStatus | None], apply: bool = True) -> None:
        self._cluster, self._apply = cluster, apply
        self._copies = {each.name: each for each in sorted(filter(None, copies), key=lambda each: each.rank)}
        self._objects: dict[str, Json] = {}
        self.findings: list[Finding] = []
        self.changed = False
        self._read()

    def get(self, name: str) -> PoolStatus | None:
        """The hosts' copies also bring back an object that was deleted by hand."""
        return (name in self._objects and nodepool.from_json(self._objects[name])) or self._copies.get(name)

    def update(self, name: str, change: Callable[[PoolStatus], PoolStatus]) -> PoolStatus | None:
        """Change a pool, if there is one of that name."""
        return self.get(name) and self.put(name, lambda old: change(old or self._copies[name]))

    def put(self, name: str, make: Callable[[PoolStatus | None], PoolStatus], declared: bool = False) -> PoolStatus:
        """`make` is asked again if another run wrote first. With `declared`, its spec is the user's, and valid."""

        def attempt() -> PoolStatus:
            old = self.get(name)
            new = make(old)
            if new != old:
                new = replace(new, generation=old.generation + 1 if old else 1, changed=int(time.time()))
                self.changed = True
            conditions = [nodepool.validated(None)] if declared or name not in self._objects else []
            if pool := self._write(name, new.spec, declared, nodepool.to_json(new), conditions):
                self._tell(pool, nodepool.events(old, new))
            self._copies[name] = new
            return new

        return retrying(attempt, self._read)

    def refuse(self, name: str, spec: Spec, cause: Finding) -> None:
        """Show that this spec cannot be had. The pool's configuration stays as it is."""
        if pool := retrying(lambda: self._write(name, spec, True, None, [nodepool.validated(cause)]), self._read):
            self._tell(pool, [("ValidationFailed", f"{cause.code}: {cause.evidence}", True)])

    def driver_of(self, name: str) -> tuple[str, int]:
        return nodepool.driver_of(self._objects.get(name, {}))

    def count(
        self, name: str, nodes: Sequence[Node], current: Mapping[str, bool] | None = None, progress: Json | None = None
    ) -> None:
        """Without `progress`, the pool keeps the one that it has."""
        told = {} if progress is None else {"progress": progress}

        def attempt() -> None:
            if status := self.get(name):
                counts, condition = nodepool.census(status, nodes, current)
                known = [] if name in self._objects else [nodepool.validated(None)]
                self._write(
                    name, status.spec, False, nodepool.to_json(status) | {"nodes": counts} | told, [*known, condition]
                )

        retrying(attempt, self._read)

    def delete(self, name: str) -> None:
        self.changed |= name in self._objects
        if self._cluster and self._apply and name in self._objects:
            self._cluster.delete(f"{FOLDER}/{name}")

    def _read(self) -> None:
        if self._cluster:
            self._objects = {each["metadata"]["name"]: each for each in self._cluster.items(FOLDER)}

    def _write(self, name: str, spec: Spec, declared: bool, status: Json | None, conditions: list[Json]) -> Json | None:
        """Return the object if it was written. A status of None keeps the one that it has."""
        if not self._cluster:
            return None
        pool, wanted = self._objects.get(name), nodepool.spec_to_json(spec)
        old = pool.get("status", {}) if pool else {}
        edited = pool and old and pool["metadata"]["generation"] != old.get("observedGeneration")
        if pool and edited and pool.get("spec") != wanted:
            self.findings.append(finding("pool_edited", f"The spec of NodePool {name} was {pool.get('spec')}."))
        if not self._apply:
            return None
        if not pool:
            pool = self._create(self._cluster, name, wanted)
        elif (declared or edited or not old) and pool.get("spec") != wanted:
            pool = self._cluster.put(f"{FOLDER}/{name}", pool | {"spec": wanted})
        kept = {key: old[key] for key in ("nodes", "conditions", "progress") if key in old}
        new: Json = (old if status is None else kept | status) | {"format": nodepool.FORMAT}
        new = {key: value for key, value in new.items() if (key, value) != ("progress", {})}
        new["observedGeneration"] = pool["metadata"]["generation"]
        for condition in conditions:
            new["conditions"] = nodepool.with_condition(new.get("conditions", []), condition)
        if new == old:
            return None
        self._objects[name] = self._cluster.put(f"{FOLDER}/{name}/status", pool | {"status": new})
        return self._objects[name]

    def _create(self, cluster: Cluster, name: str, spec: Json) -> Json:
        new = {"apiVersion": f"{PREFIX}/v1alpha1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec}
        for _attempt in range(2 * CRD_PATIENCE):
            try:
                return dict(cluster.create(FOLDER, new))
            except ApiError as error:
                if error.status != 404:
                    raise
            with suppress(Conflict):  # It exists, and is not served yet.
                cluster.create(CRDS, yaml.safe_load(Path(__file__).with_name("crd.yml").read_text(encoding="utf-8")))
            time.sleep(0.5)
        return dict(cluster.create(FOLDER, new))

    def _tell(self, pool: Json, news: Iterable[tuple[str, str, bool]]) -> None:
        for each in news if self._cluster else ():
            events.record(self._cluster, pool, *each)  # type: ignore[arg-type]
