"""The Helm program, run on the controller with caches that it leaves nothing of."""

from __future__ import annotations

import copy
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.basics import commands, files, versions
from ...module_utils.basics.findings import Refusal, quote
from .api import Cluster
from .nodes import PREFIX

OWNERSHIP = f"{PREFIX}/managed=true"
FIRST_WITH_RELEASE_LABELS = (3, 13)
FIRST_WITH_SERVER_SIDE_APPLY = (4,)
EVERY_STATE = ("--deployed", "--failed", "--pending", "--uninstalling")


@dataclass(frozen=True)
class Release:
    name: str
    namespace: str
    chart: str
    version: str
    status: str
    revision: str
    ours: bool


@dataclass(frozen=True)
class Chart:
    path: str
    version: str


class _Loader(yaml.SafeLoader):
    """Helm writes a lone "=" without quotes, which PyYAML takes for a type that it cannot build."""


_Loader.add_constructor("tag:yaml.org,2002:value", lambda _loader, node: node.value)


class Helm:
    def __init__(self, cluster: Cluster, scratch: Path) -> None:
        self._scratch, self._context = scratch, cluster.credentials.context
        self._kubeconfig = cluster.credentials.kubeconfig or str(scratch / "kubeconfig")
        self._environment = {"HELM_CACHE_HOME": f"{scratch}/helm", "KUBECACHEDIR": f"{scratch}/kube"}
        if inline := copy.deepcopy(cluster.credentials.inline):
            # A killed run would leave the token in the file, and a command line shows in the process list.
            self._environment["HELM_KUBETOKEN"] = inline["users"][0]["user"].pop("token", "")
            files.replace(self._kubeconfig, files.Secret(json.dumps(inline)))
        if not commands.which("helm"):
            raise Refusal("controller_incomplete", "No helm is on the controller's PATH.")
        version = self._run("controller_incomplete", "version", "--short").strip()
        if versions.numbers(version) < FIRST_WITH_RELEASE_LABELS:
            raise Refusal("controller_incomplete", f"The controller has Helm {version}.")
        # Server-side apply fails on a field that someone has patched, and forcing it would undo the patch. It would
        # also apply the chart's CRDs over other people's. Helm 3's way does neither.
        self._client_side = ["--server-side=false"] if versions.numbers(version) >= FIRST_WITH_SERVER_SIDE_APPLY else []

    def releases(self) -> list[Release]:
        listing = ("list", "--all-namespaces", "--max=100000", "--output=json", *EVERY_STATE)
        ours = json.loads(self._run("cluster_unreachable", *listing, f"--selector={OWNERSHIP}"))
        found = []
        for each in json.loads(self._run("cluster_unreachable", *listing)):
            chart, version = re.match(r"(.*?)(?:-(v?\d+\.\d+\.\d.*))?$", each["chart"]).groups("")  # type: ignore[union-attr]
            found.append(
                Release(each["name"], each["namespace"], chart, version, each["status"], each["revision"], each in ours)
            )
        return found

    def values(self, release: Release) -> dict[str, Any]:
        return json.loads(self._get("values", release, "--output=json")) or {}

    def manifest(self, release: Release) -> list[dict[str, Any]]:
        return _objects(self._get("manifest", release))

    def in_effect(self, release: Release) -> list[Release]:
        """Return the last deployed revision and all later ones, since a failed one may have been applied in part."""
        if release.status == "deployed":
            return [release]
        place = (release.name, f"--namespace={release.namespace}")
        found: list[Release] = []
        for each in json.loads(self._run("cluster_unreachable", "history", *place, "--output=json")):
            revision = replace(release, revision=str(each["revision"]), status=each["status"])
            found = [revision] if revision.status == "deployed" else [*found, revision]
        return found

    def render(self, name: str, namespace: str, chart: Chart, values: dict[str, Any]) -> list[dict[str, Any]]:
        """Return the manifest that `install` would apply."""
        arguments: tuple[str, ...] = (f"--namespace={namespace}", self._values_option(values), "--no-hooks")
        # Helm asks no server here, and the chart refuses a GPUCluster without this API.
        arguments += ("--api-versions=resource.k8s.io/v1/DeviceClass",)
        return _objects(self._run("helm_failed", "template", name, chart.path, *arguments))

    def fetch(self, chart: str, repository: str, version: str) -> Chart:
        """Return a chart on the controller's disk. One that is already there has whatever version it has."""
        path = os.path.expanduser(chart)
        if not is_local(chart):
            source = [chart] if "://" in chart else [chart, f"--repo={repository}"]
            self._run("chart_unavailable", "pull", *source, f"--version={version}", f"--destination={self._scratch}")
            path = str(next(self._scratch.glob("*.tgz")))
        declared = re.findall(
            r"^version: *[\"']?([^\"'\s]+)", self._run("chart_unavailable", "show", "chart", path), re.MULTILINE
        )
        return Chart(path, declared[0])

    def install(
        self, name: str, namespace: str, chart: Chart, values: dict[str, Any], ours: bool, timeout: int
    ) -> None:
        # The caller has just updated the CRDs, and the API's schema may lag behind them.
        arguments = [
            f"--namespace={namespace}",
            "--create-namespace",
            self._values_option(values),
            "--disable-openapi-validation",
            *self._client_side,
        ]
        arguments += [f"--labels={OWNERSHIP}"] if ours else []
        self._run(
            "helm_failed",
            "upgrade",
            "--install",
            name,
            chart.path,
            *arguments,
            f"--timeout={timeout}s",
            timeout=timeout + 120,
        )

    def roll_back(self, release: Release, timeout: int) -> None:
        """Return to the revision that `release` was read at."""
        place = (release.name, release.revision, f"--namespace={release.namespace}")
        self._run("helm_failed", "rollback", *place, *self._client_side, f"--timeout={timeout}s", timeout=timeout + 120)

    def uninstall(self, release: Release, timeout: int) -> None:
        place = (release.name, f"--namespace={release.namespace}")
        self._run(
            "helm_failed",
            "uninstall",
            *place,
            "--wait",
            "--cascade=foreground",
            f"--timeout={timeout}s",
            timeout=timeout + 120,
        )

    def _get(self, part: str, release: Release, *arguments: str) -> str:
        place = (release.name, f"--namespace={release.namespace}", f"--revision={release.revision}")
        return self._run("cluster_unreachable", "get", part, *place, *arguments)

    def _values_option(self, values: dict[str, Any]) -> str:
        path = self._scratch / "values.json"
        path.write_text(json.dumps(values, ensure_ascii=False), encoding="utf-8")
        return f"--values={path}"

    def _run(self, code: str, *arguments: str, timeout: int = 300) -> str:
        cluster = [f"--kubeconfig={self._kubeconfig}", f"--kube-context={self._context}"]
        result = commands.run(["helm", *arguments, *cluster], timeout, self._environment)
        if not result.ok:
            said = result.stderr[max(result.stderr.find("Error: "), 0) :] or f"no answer in {timeout} s"
            raise Refusal(code, f"helm {arguments[0]} says {quote(said)}.")
        return result.stdout


def _objects(manifest: str) -> list[dict[str, Any]]:
    return [each for each in yaml.load_all(manifest, _Loader) if each]


def is_local(chart: str) -> bool:
    return chart.startswith(("/", ".", "~"))


@contextmanager
def for_cluster(cluster: Cluster) -> Iterator[Helm]:
    with tempfile.TemporaryDirectory(prefix="baremetal-gpu-") as scratch:
        yield Helm(cluster, Path(scratch))
