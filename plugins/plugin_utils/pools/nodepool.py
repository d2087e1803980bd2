"""A pool as a NodePool object: its spec, its status and its events. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Finding, Refusal
from ...module_utils.pools.status import (
    PAUSED,
    STOPPED,
    Configuration,
    PoolSettings,
    PoolStatus,
    Revision,
    Rollout,
    Spec,
)
from ..cluster.api import timestamp
from ..cluster.nodes import HOST, Node

FORMAT = 1
VALIDATED, RECONFIGURATION = "Validated", "NodeReconfigurationRequired"

MOST_LISTED, LONGEST_TEXT = 10, 300

Json = dict[str, Any]


@dataclass(frozen=True)
class Unfinished:
    node: str
    phase: str
    since: int
    waiting_for: str
    remedy: str
    in_maintenance: bool


def spec_to_json(spec: Spec) -> Json:
    gpu = {"version": spec.version, "moduleFlavour": spec.flavour, "toolkitVersion": spec.toolkit}
    return {"gpu": _without_blanks(gpu), "nodeConfigurationUpdateStrategy": {"type": spec.strategy}}


def to_json(status: PoolStatus) -> Json:
    rollout = status.rollout
    return _without_blanks(
        {
            "format": FORMAT,
            "poolID": status.uid,
            "poolGeneration": status.generation,
            "changedAt": status.changed,
            "appliedSpec": spec_to_json(status.spec),
            "appliedGpuSettings": _without_blanks(serial.dump(status.settings)),
            "nodeConfiguration": _revision_to_json(status.revision(status.active)),
            "pendingNodeConfiguration": status.pending and _revision_to_json(status.revision(status.pending)),
            "nodeConfigurationRevisions": [_revision_to_json(each) for each in status.revisions],
            "previousRevision": status.previous,
            "held": status.held,
            "scouts": status.scouts,
            "rollout": rollout
            and _without_blanks(
                {
                    "id": rollout.id,
                    "revision": rollout.revision,
                    "startedBy": rollout.started_by,
                    "since": timestamp(rollout.since),
                    "state": rollout.state,
                    "because": rollout.because,
                    "canary": rollout.canary,
                    "failures": rollout.failures,
                    "updatePolicy": rollout.update_policy,
                    "updates": rollout.updates,
                }
            ),
        }
    )


def from_json(pool: Json) -> PoolStatus | None:
    """Return None for a pool that has never had a valid configuration."""
    name, status = pool["metadata"]["name"], pool.get("status", {})
    if status.get("format", FORMAT) != FORMAT:
        evidence = f"NodePool {name} has status format {status['format']}; this release knows format {FORMAT}."
        raise Refusal("record_unreadable", evidence)
    if "nodeConfiguration" not in status:
        return None
    gpu, rollout = status["appliedSpec"]["gpu"], status.get("rollout")
    strategy = status["appliedSpec"]["nodeConfigurationUpdateStrategy"]["type"]
    return PoolStatus(
        name,
        status["poolID"],
        Spec(gpu.get("version", ""), gpu["moduleFlavour"], gpu.get("toolkitVersion", ""), strategy),
        [_revision_from_json(each) for each in status["nodeConfigurationRevisions"]],
        status["nodeConfiguration"]["revision"],
        status.get("pendingNodeConfiguration", {}).get("revision", 0),
        status.get("previousRevision", 0),
        status.get("held", False),
        rollout
        and Rollout(
            rollout["id"],
            rollout["revision"],
            rollout["startedBy"],
            _seconds(rollout["since"]),
            rollout["state"],
            rollout.get("because", ""),
            rollout.get("canary", ""),
            rollout.get("failures", {}),
            rollout.get("updatePolicy", ""),
            rollout.get("updates", {}),
        ),
        status.get("scouts", {}),
        status["poolGeneration"],
        status.get("changedAt", 0),
        serial.load(PoolSettings, status.get("appliedGpuSettings", {})),
    )


def validated(refusal: Finding | None) -> Json:
    if not refusal:
        return _condition(VALIDATED, True, "Valid", "Every host can use the active configuration.")
    return _condition(VALIDATED, False, refusal.code.title().replace("_", ""), refusal.evidence)


def progress(unfinished: Sequence[Unfinished], holder: str) -> Json:
    """Its size does not grow with the pool."""
    if not unfinished:
        return {}
    listed = sorted(unfinished, key=lambda each: (not each.in_maintenance, each.node))[:MOST_LISTED]
    first, more = listed[0], len(unfinished) - 1
    summary = f"{first.node} ({first.phase})" + (f" and {more} more" if more else "")
    nodes = [
        {
            "name": each.node,
            "phase": each.phase,
            "since": each.since and timestamp(each.since),
            "waitingFor": each.waiting_for[:LONGEST_TEXT],
            "next": each.remedy[:LONGEST_TEXT],
        }
        for each in listed
    ]
    counts = {"unfinished": len(unfinished), "inMaintenance": sum(each.in_maintenance for each in unfinished)}
    own = {"summary": summary, "drivenBy": holder, "updatedAt": timestamp(), "nodes": list(map(_without_blanks, nodes))}
    return counts | _without_blanks(own)


def driver_of(pool: Json) -> tuple[str, int]:
    """Return the run that is at work on the pool, and when it last said so."""
    told = pool.get("status", {}).get("progress", {})
    return told.get("drivenBy", ""), _seconds(told["updatedAt"]) if told else 0


def census(status: PoolStatus, nodes: Sequence[Node], current: Mapping[str, bool] | None = None) -> tuple[Json, Json]:
    """Return the node counts, and the condition that follows from them. `current` is newer than the Nodes' notes."""

    def is_current(node: Node) -> bool:
        note = node.note(HOST)
        return (current or {}).get(node.name, not note.get("staged") and note.get("revision") == status.active)

    behind = sum(not is_current(node) for node in nodes)
    counts = {
        "total": len(nodes),
        "upToDate": len(nodes) - behind,
        "outOfService": sum(1 for node in nodes if node.is_out),
    }
    if not behind:
        return counts, _condition(
            RECONFIGURATION, False, "AllNodesUpToDate", f"All nodes run revision {status.active}."
        )
    halted = status.rollout and status.rollout.state in (PAUSED, STOPPED) and f"Rollout{status.rollout.state.title()}"
    message = f"{behind} of {len(nodes)} nodes need maintenance to run revision {status.active} as declared."
    return counts, _condition(RECONFIGURATION, True, halted or "NodesOutdated", message)


def with_condition(conditions: Sequence[Json], new: Json) -> list[Json]:
    by_type = {each["type"]: each for each in conditions}
    old = by_type.get(new["type"], {})
    since = old["lastTransitionTime"] if old.get("status") == new["status"] else timestamp()
    return list((by_type | {new["type"]: {**new, "lastTransitionTime": since}}).values())


def events(old: PoolStatus | None, new: PoolStatus) -> Iterator[tuple[str, str, bool]]:
    """Yield the reason, the message and whether it is a warning."""
    marked = {each.number for each in old.revisions if each.bad} if old else set()
    for each in new.revisions:
        if each.bad and each.number not in marked:
            yield "RevisionMarkedBad", f"Revision {each.number}: {each.bad}", True
    if not old or old.active != new.active:
        yield "RevisionActivated", f"Revision {new.active}: {new.configuration}", False
    if new.pending and (not old or old.pending != new.pending):
        yield "ConfigurationPending", f"Revision {new.pending}: {new.revision(new.pending).configuration}", False
    before, rollout = old and old.rollout, new.rollout
    if rollout and (not before or (before.id, before.state) != (rollout.id, rollout.state)):
        detail = rollout.because or f"Started by {rollout.started_by}."
        yield f"Rollout{rollout.state.title()}", f"Revision {rollout.revision}. {detail}", rollout.state == STOPPED


def _condition(kind: str, holds: bool, reason: str, message: str) -> Json:
    return {"type": kind, "status": str(holds), "reason": reason, "message": message}


def _revision_to_json(revision: Revision) -> Json:
    configuration = revision.configuration
    return _without_blanks(
        {
            "revision": revision.number,
            "driverVersion": configuration.driver,
            "moduleFlavour": configuration.flavour,
            "toolkitVersion": configuration.toolkit,
            "gpuSettings": _without_blanks(serial.dump(configuration.settings)),
            "createdAt": timestamp(revision.created),
            "bad": revision.bad,
        }
    )


def _revision_from_json(data: Json) -> Revision:
    settings = serial.load(PoolSettings, data.get("gpuSettings", {}))
    configuration = Configuration(data["driverVersion"], data["moduleFlavour"], data["toolkitVersion"], settings)
    return Revision(data["revision"], configuration, _seconds(data["createdAt"]), data.get("bad", ""))


def _seconds(stamp: str) -> int:
    return int(datetime.fromisoformat(stamp).timestamp())


def _without_blanks(data: Json) -> Json:
    return {key: value for key, value in data.items() if value}
