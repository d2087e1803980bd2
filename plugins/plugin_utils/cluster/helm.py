"""The Helm program, run on the controller with caches that it leaves nothing of."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.basics import commands, files, versions
from ...module_utils.basics.findings import Refusal, quote
from .api import Cluster
from .nodes import PREFIX

OWNERSHIP = f"{PREFIX}/managed=true"
FIRST_WITH_RELEASE_LABELS = (3, 13)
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


class Helm:
    def __init__(self, cluster: Cluster, scratch: Path) -> None:
        self._scratch, self._context = scratch, cluster.credentials.context
        self._kubeconfig = cluster.credentials.kubeconfig or str(scratch / "kubeconfig")
        if cluster.credentials.inline:  # On a command line, the token would show in the process list.
            files.replace(self._kubeconfig, files.Secret(json.dumps(cluster.credentials.inline)))
        if not commands.which("helm"):
            raise Refusal("controller_incomplete", "No helm is on the controller's PATH.")
        version = self._run("controller_incomplete", "version", "--short").strip()
        if versions.numbers(version) < FIRST_WITH_RELEASE_LABELS:
            raise Refusal("controller_incomplete", f"The controller has Helm {version}.")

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
        listing = self._run(
            "cluster_unreachable", "get", "values", release.name, f"--namespace={release.namespace}", "--output=json"
        )
        return json.loads(listing) or {}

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
        values_file = self._scratch / "values.json"
        values_file.write_text(json.dumps(values, ensure_ascii=False), encoding="utf-8")
        # The caller has just updated the CRDs, and the API's schema may lag behind them.
        arguments = [
            f"--namespace={namespace}",
            "--create-namespace",
            f"--values={values_file}",
            "--disable-openapi-validation",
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
        self._run("helm_failed", "rollback", *place, f"--timeout={timeout}s", timeout=timeout + 120)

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

    def _run(self, code: str, *arguments: str, timeout: int = 300) -> str:
        cluster = [f"--kubeconfig={self._kubeconfig}", f"--kube-context={self._context}"]
        caches = {"HELM_CACHE_HOME": f"{self._scratch}/helm", "KUBECACHEDIR": f"{self._scratch}/kube"}
        result = commands.run(["helm", *arguments, *cluster], timeout, caches)
        if not result.ok:
            said = result.stderr[max(result.stderr.find("Error: "), 0) :] or f"no answer in {timeout} s"
            raise Refusal(code, f"helm {arguments[0]} says {quote(said)}.")
        return result.stdout


def is_local(chart: str) -> bool:
    return chart.startswith(("/", ".", "~"))


@contextmanager
def for_cluster(cluster: Cluster) -> Iterator[Helm]:
    with tempfile.TemporaryDirectory(prefix="baremetal-gpu-") as scratch:
        yield Helm(cluster, Path(scratch))
