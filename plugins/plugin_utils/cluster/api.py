"""The Kubernetes API through the official client, as plain JSON, with every failure named."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any

from ...module_utils.basics.findings import Refusal, quote
from ..basics.libraries import require
from ..basics.settings import Settings

PAGE_SIZE = 500
TIMEOUTS = (10, 60)


class Conflict(Refusal):
    """The object changed since it was read."""


class Cluster:
    def __init__(self, kubeconfig: str, context: str) -> None:
        self.kubeconfig, self.context = kubeconfig, context
        kubernetes = require("kubernetes")
        if not os.path.isfile(kubeconfig):
            raise Refusal("cluster_unreachable", f"The controller has no file {kubeconfig}.")
        configuration = kubernetes.client.Configuration()
        try:
            kubernetes.config.load_kube_config(kubeconfig, context or None, configuration, persist_config=False)
        except Exception as error:  # The client lets YAML, type and key errors through. Only its own are safe to quote.
            reason = quote(str(error)) if isinstance(error, kubernetes.config.ConfigException) else type(error).__name__
            raise Refusal("cluster_unreachable", f"{kubeconfig} is not a usable kubeconfig: {reason}.") from None
        configuration.retries = 1
        self._server = configuration.host
        # No discovery: it costs dozens of requests, and every path here is known.
        self._client = kubernetes.dynamic.DynamicClient(
            kubernetes.client.ApiClient(configuration), discoverer=lambda *_args: None
        )

    @classmethod
    def named_by(cls, settings: Settings) -> Cluster | None:
        kubeconfig = settings["baremetal_gpu_kubeconfig"]
        return cls(kubeconfig, settings["baremetal_gpu_kube_context"]) if kubeconfig else None

    def get(self, path: str, **query: Any) -> Any:
        """Return the object, or None if there is none."""
        return self._request("get", path, query_params=[(name, value) for name, value in query.items() if value])

    def items(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        token = ""
        while page := self.get(path, limit=PAGE_SIZE, **{"continue": token}, **query):
            yield from page["items"]
            if not (token := page["metadata"].get("continue")):
                return

    def log(self, pod_path: str, container: str) -> str:
        """Return the end of a container's log, or "" if it cannot be had."""
        path = f"{pod_path}/log"
        try:
            return self._send("get", path, query_params=[("container", container), ("tailLines", 2000)]) or ""
        except Refusal:
            return ""

    def patch(self, path: str, change: dict[str, Any]) -> Any:
        return self._request("patch", path, body=change, content_type="application/merge-patch+json")

    def create(self, path: str, new: dict[str, Any]) -> None:
        self._request("post", path, body=new)

    def delete(self, path: str) -> None:
        self._request("delete", path)

    def _request(self, method: str, path: str, **options: Any) -> Any:
        text = self._send(method, path, **options)
        try:
            return text and json.loads(text)
        except ValueError:
            raise Refusal("cluster_unreachable", f"{self._server} does not answer in JSON.") from None

    def _send(self, method: str, path: str, **options: Any) -> str | None:
        try:
            response = self._client.request(method, path, serialize=False, _request_timeout=TIMEOUTS, **options)
            return str(response.data.decode(errors="replace"))
        except require("kubernetes.client").ApiException as error:
            if error.status == 404 and method in ("get", "delete"):
                return None
            kind = Conflict if error.status == 409 else Refusal
            raise kind(
                "cluster_unreachable", f"{self._server} answers {error.status}: {quote(_message(error))}."
            ) from None
        except (require("urllib3").exceptions.HTTPError, OSError, ValueError) as error:
            reason = str(getattr(error, "reason", error)).rpartition(">: ")[2]
            raise Refusal("cluster_unreachable", f"{self._server} does not answer: {quote(reason)}.") from None


def _message(error: Any) -> str:
    try:
        return str(json.loads(error.body)["message"])
    except (TypeError, ValueError, KeyError):
        return str(error.reason)
