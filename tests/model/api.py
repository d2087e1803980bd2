"""An API server in memory: versions and conflicts, both kinds of patch, subresources, paging and evictions."""

import itertools
import json
from collections import Counter

from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import ApiError, Cluster, Conflict, timestamp

LATENCY, SECONDS_PER_ITEM = 0.2, 0.005
SERVER = "the model's API"
NODES, PODS = "/api/v1/nodes", "/api/v1/pods"


def merged(old, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    new = old | {key: merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in new.items() if value is not None}


def merged_by_type(old, patch):
    """A strategic merge patch, in which `type` is the merge key of conditions."""
    conditions = {each["type"]: each for each in old["status"]["conditions"]}
    for each in patch.get("status", {}).get("conditions", []):
        conditions[each["type"]] = None if "$patch" in each else merged(conditions.get(each["type"]), each)
    return merged(merged(old, patch), {"status": {"conditions": list(filter(None, conditions.values()))}})


class Api(Cluster):
    """Stands in for the transport only, so the collection's own paging and parsing run."""

    credentials = SERVER

    def __init__(self, world):
        self.world, self.folders, self.pods = world, {}, {}
        self.requests, self.events, self.away_until = Counter(), [], 0
        self.listed = []
        """How many pods each list had."""
        self._versions, self._rest = itertools.count(1), {}

    def write(self, folder, new):
        """Store an object. Nothing that is stored is ever changed in place."""
        objects, name = self.folders.setdefault(folder, {}), new["metadata"]["name"]
        if new != objects.get(name):
            objects[name] = merged(new, {"metadata": {"resourceVersion": str(next(self._versions))}})
        return objects[name]

    def _send(self, method, path, body=None, query_params=(), content_type=""):
        path, _mark, flags = path.partition("?")
        assert bool(flags) == bool(body and body.get("deleteOptions", {}).get("dryRun")), "a webhook would be misled"
        self.world.in_transit(LATENCY)
        self._refuse_if_away()
        self.requests[method, path] += 1
        if method != "get" and not path.endswith("/events"):
            self.world.effects.append(self.world.moments)
        try:
            answer = self._serve(method, path, json.loads(json.dumps(body)), dict(query_params), content_type)
        except ApiError:
            self.world.in_transit(LATENCY)
            raise
        self.world.in_transit(LATENCY + SECONDS_PER_ITEM * len((answer or {}).get("items", ())))
        self._refuse_if_away()  # The request has had its effect, and its answer is lost.
        return answer and (answer["log"] if path.endswith("/log") else json.dumps(answer))

    def _refuse_if_away(self):
        if self.world.now < self.away_until or not all(host.up for host in self.world.control_plane):
            raise Refusal("cluster_unreachable", f"{SERVER} does not answer.")

    def _serve(self, method, path, body, query, content_type):
        if path.endswith("/log"):
            return {"log": self.pods[path.split("/")[6]].log}
        if "/pods/" in path:
            return self._end_pod(path.split("/")[6], body, evicts=path.endswith("/eviction"))
        if path.endswith("/events"):
            self.events.append((body["involvedObject"]["name"], body["reason"], body["message"]))
            return body
        if method == "post":
            if body["metadata"]["name"] in self.folders.get(path, {}):
                raise Conflict(SERVER, 409, "already exists")
            return self.write(path, merged(body, {"metadata": {"uid": body["metadata"]["name"], "generation": 1}}))
        if "limit" in query:
            return self._list(path, query)
        folder, _slash, name = path.removesuffix("/status").rpartition("/")
        old = self.folders.get(folder, {}).get(name)
        if method == "get":
            return old
        if not old:
            raise ApiError(SERVER, 404, "not found")
        if method == "delete":
            return self.folders[folder].pop(name)
        new = body if method == "put" else (merged_by_type if "strategic" in content_type else merged)(old, body)
        return self._update(folder, old, new, of_status=path.endswith("/status"))

    def _update(self, folder, old, new, of_status):
        if new["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]:
            raise Conflict(SERVER, 409, "the object has been modified")
        kept = "spec" if of_status else "status"
        new = {key: value for key, value in (new | {kept: old.get(kept)}).items() if value is not None}
        if folder == NODES:
            self.world.nodes[new["metadata"]["name"]].on_update(old, new)
        elif new.get("spec") != old.get("spec"):
            new = merged(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return self.write(folder, new)

    def _list(self, path, query):
        """All pages of a list come from one snapshot."""
        selector = dict(each.split("=") for each in query.get("fieldSelector", "").split(",") if each)
        if "continue" in query:
            items = self._rest.pop(query["continue"])
        elif path != PODS:
            items = list(self.folders.get(path, {}).values())
        elif "spec.nodeName" in selector:
            items = [each.raw for each in self.world.nodes[selector["spec.nodeName"]].host.pods]
        else:
            items = [each.raw for each in self.pods.values()]
        self.listed += [len(items)] if path == PODS else []
        token = str(next(self._versions)) if len(items) > query["limit"] else ""
        self._rest[token] = items[query["limit"] :]
        return {"items": items[: query["limit"]], "metadata": {"continue": token}}

    def _end_pod(self, name, body, evicts):
        pod, options = self.pods.get(name), body["deleteOptions"] if evicts else body
        if not pod and evicts:
            raise ApiError(SERVER, 404, "not found")
        if pod and evicts and pod.is_protected:
            raise ApiError(SERVER, 429, "Cannot evict pod as it would violate the pod's disruption budget.")
        if pod and pod.on_delete and not evicts:
            pod.on_delete()
        elif pod and not options.get("dryRun"):
            pod.raw = merged(pod.raw, {"metadata": {"deletionTimestamp": timestamp()}})
            pod.terminate(options.get("gracePeriodSeconds", 30))
        return pod and pod.raw
