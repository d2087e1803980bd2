"""Which pods with claims are jobs."""

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster import claims, nodes, pods
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import ApiError

GPU, NIC, DOMAIN = ({"driver": each} for each in ("gpu.nvidia.com", "dra.net", "compute-domain.nvidia.com"))
ADMIN = GPU | {"adminAccess": True}
FROM_TEMPLATE = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "t"}]}
FORMS = {
    "named": ({"resourceClaims": [{"name": "gpu", "resourceClaimName": "c"}]}, {}),
    "template": (FROM_TEMPLATE, {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "c"}]}),
    "extended": ({}, {"extendedResourceClaimStatus": {"resourceClaimName": "c"}}),
}


class Api:
    def __init__(self, *results, version="v1", status=200):
        allocation = {"allocation": {"devices": {"results": list(results)}}} if results else {}
        self.claim = {"metadata": {"namespace": "ns", "name": "c"}, "status": allocation}
        self.version, self.status, self.paths = version, status, []

    def get(self, path):
        self.paths.append(path)
        if self.status != 200:
            raise ApiError("server", self.status, "no")
        return self.claim if f"/{self.version}/" in path and path.endswith(("/c", "claims")) else None

    def items(self, path):
        return filter(None, [self.get(path)])


def pod(spec, status=None, owner="ReplicaSet"):
    group = "batch/v1" if owner == "Job" else "apps/v1"
    owners = [{"apiVersion": group, "kind": owner, "controller": True}] if owner else []
    metadata = {"uid": "u", "name": "p", "namespace": "ns", "creationTimestamp": "then", "ownerReferences": owners}
    return {"metadata": metadata, "spec": {"nodeName": "n1", "containers": [{}], **spec}, "status": status or {}}


def is_job(api, one, holding=()):
    return bool(pods.sort(claims.resolve(api, [one]), [], holding, False).jobs)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_only_a_gpu_or_an_unallocated_claim_makes_a_service_a_job(form, version):
    cases = [[GPU], [ADMIN, GPU], [NIC, GPU], [], [ADMIN], [NIC], [DOMAIN]]
    found = [is_job(Api(*results, version=version), pod(*FORMS[form])) for results in cases]
    assert found == [True] * 4 + [False] * 3


@pytest.mark.parametrize(("owner", "job"), [("", False), ("StatefulSet", False), ("ReplicaSet", False), ("Job", True)])
def test_a_monitor_may_have_the_gpu_open(owner, job):
    one = pod(*FORMS["named"], owner)
    assert is_job(Api(ADMIN), one, holding=["u"]) == job
    assert pods.agents(claims.resolve(Api(ADMIN), [one])) == ([] if job else ["u"])


def test_a_daemon_set_with_a_gpu_of_its_own_is_no_agent():
    assert pods.agents(claims.resolve(Api(GPU), [pod(*FORMS["named"], "DaemonSet")])) == []


def test_a_claim_that_is_still_to_be_made_counts_and_one_that_was_not_needed_does_not():
    assert is_job(Api(), pod(FROM_TEMPLATE))
    assert not is_job(Api(), pod(FROM_TEMPLATE, {"resourceClaimStatuses": [{"name": "gpu"}]}))


@pytest.mark.parametrize("form", FORMS)
def test_an_unreadable_claim_is_a_job_and_the_right_is_named(form):
    api = Api(ADMIN, status=403)
    found = claims.resolve(api, [pod(*FORMS[form])] * 2)
    (cause,) = pods.unreadable_claims(found)
    assert (pods.sort(found, [], (), False).jobs, cause.code, len(api.paths)) == (found, "claims_unreadable", 1)
    assert "may not get resourceclaims" in cause.evidence
    assert "may not get resourceclaims" in pods.describe(found[0])


def test_an_outage_is_not_taken_for_a_missing_right():
    with pytest.raises(ApiError):
        claims.resolve(Api(status=503), [pod(*FORMS["named"])])


def test_nothing_is_read_for_pods_without_claims_or_for_the_operators_own():
    validator = pod(FROM_TEMPLATE | {"nodeSelector": {claims.WATCHER_LABELS[0]: "true"}}, owner="DaemonSet")
    found = claims.resolve(api := Api(status=403), [pod({}), validator])
    assert (api.paths, any(map(nodes.uses_gpu, found)), claims.held(found[1]).needs_plugin) == ([], False, True)


def test_many_claims_are_listed_once():
    many = [pod({"resourceClaims": [{"name": "gpu", "resourceClaimName": f"c{n or ''}"}]}) for n in range(60)]
    found = claims.resolve(api := Api(NIC), many)
    assert (len(api.paths), [nodes.uses_gpu(each) for each in found]) == (1, [False] + [True] * 59)
