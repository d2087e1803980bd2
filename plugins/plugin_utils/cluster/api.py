"""The Kubernetes API through the official client, as plain JSON, with every failure named."""

from __future__ import annotations

import json
import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from ...module_utils.basics.findings import Refusal, quote, without_credentials
from ..basics.libraries import require
from .credentials import Credentials
from .login import Login

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
PAGE_SIZE = 500
TIMEOUTS = (10, 60)
ATTEMPTS = 30
LISTINGS = 3
# Seconds of waiting for a server that throttles: well within a slot's lease.
PATIENCE = 30
EVICTION = re.compile(r"/pods/[^/]+/eviction")

T = TypeVar("T")


class ApiError(Refusal):
    def __init__(self, server: str, status: int, said: str, retry_after: int = 0) -> None:
        self.status, self.said, self.retry_after = status, said, retry_after
        # Trying again cannot mend these.
        lasting = 400 <= status < 500 and status not in (401, 408, 409, 410, 429)
        super().__init__(
            "cluster_refused" if lasting else "cluster_unreachable", f"{server} answers {status}: {quote(said)}."
        )


class Conflict(ApiError):
    """The object changed since it was read."""


class Cluster:
    def __init__(self, credentials: Credentials) -> None:
        self.credentials, self._login = credentials, Login(credentials)
        client = self._login.client()
        self._server = without_credentials(client.configuration.host)
        # No discovery: it costs dozens of requests, and every path here is known.
        self._client = require("kubernetes").dynamic.DynamicClient(client, discoverer=lambda *_args: None)

    def get(self, path: str, **query: Any) -> Any:
        """Return the object, or None if there is none."""
        return self._request("get", path, query_params=[(name, value) for name, value in query.items() if value])

    def items(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        """A continue token expires when etcd compacts. The list then starts again, and skips what it has given."""
        given: set[tuple[str, str]] = set()
        for attempts_left in reversed(range(LISTINGS)):
            earlier = set(given)
            try:
                for each in self._pages(path, query):
                    metadata = each.get("metadata", {})
                    given.add(key := (metadata.get("namespace"), metadata.get("name")))
                    if key not in earlier:
                        yield each
                return
            except ApiError as error:
                if error.status != 410 or not attempts_left:
                    raise

    def _pages(self, path: str, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        token = ""
        while page := self.get(path, limit=PAGE_SIZE, **{"continue": token}, **query):
            yield from page["items"]
            if not (token := page["metadata"].get("continue")):
                return

    def log(self, pod_path: str, container: str) -> str:
        """Return the end of a container's log, or "" if it cannot be had."""
        try:
            return self.read_log(pod_path, container, tailLines=2000)
        except Refusal:
            return ""

    def read_log(self, pod_path: str, container: str, **query: Any) -> str:
        asked = [("container", container), *((name, str(value).lower()) for name, value in query.items())]
        return self._send("get", f"{pod_path}/log", query_params=asked) or ""

    def patch(self, path: str, change: dict[str, Any], strategic: bool = False) -> Any:
        kind = "strategic-merge-patch" if strategic else "merge-patch"
        return self._request("patch", path, body=change, content_type=f"application/{kind}+json")

    def put(self, path: str, new: dict[str, Any]) -> Any:
        return self._request("put", path, body=new)

    def create(self, path: str, new: dict[str, Any]) -> Any:
        return self._request("post", path, body=new)

    def delete(self, path: str, options: dict[str, Any] | None = None) -> None:
        self._request("delete", path, body=options)

    def _request(self, method: str, path: str, **options: Any) -> Any:
        text = self._send(method, path, **options)
        try:
            return text and json.loads(text)
        except ValueError:
            raise Refusal("cluster_unreachable", f"{self._server} does not answer in JSON.") from None

    def _send(self, method: str, path: str, **options: Any) -> str | None:
        try:
            return self._send_patiently(method, path, **options)
        except ApiError as error:
            if error.status in (401, 403) and self._login.failure:
                raise self._login.failure from None
            if error.status != 403:
                raise
            # An API server that is starting forbids everything, until it has read the roles.
            try:
                self._send_once("get", "/readyz")
            except Refusal:
                raise Refusal("cluster_unreachable", f"{error.finding.evidence} It is not ready.") from None
        return self._send_patiently(method, path, **options)

    def _send_patiently(self, method: str, path: str, **options: Any) -> str | None:
        """A throttled request has had no effect. For an eviction, 429 is a disruption budget's answer."""
        waited = 0.0
        while True:
            try:
                return self._send_once(method, path, **options)
            except ApiError as error:
                throttled = error.status == 429 and not EVICTION.search(path)
                # The jitter keeps the workers from coming back together.
                waited += (pause := max(error.retry_after, 1) + random.random())
                if waited > PATIENCE or not (throttled or (error.retry_after and method == "get")):
                    raise
            time.sleep(pause)

    def _send_once(self, method: str, path: str, **options: Any) -> str | None:
        try:
            with self._login.watched():
                response = self._client.request(method, path, serialize=False, _request_timeout=TIMEOUTS, **options)
            return str(response.data.decode(errors="replace"))
        except require("kubernetes.client").ApiException as error:
            if error.status == 404 and method in ("get", "delete"):
                return None
            kind = Conflict if error.status == 409 else ApiError
            delay = (error.headers or {}).get("Retry-After", "")
            raise kind(
                self._server, error.status or 0, _message(error), int(delay) if delay.isdecimal() else 0
            ) from None
        except (require("urllib3").exceptions.HTTPError, OSError, ValueError) as error:
            reason = str(getattr(error, "reason", error)).rpartition(">: ")[2]
            raise Refusal("cluster_unreachable", f"{self._server} does not answer: {quote(reason)}.") from None


def retrying(attempt: Callable[[], T], reread: Callable[[], None] = lambda: None) -> T:
    """Try again while someone else writes first, as a kubelet does every few seconds."""
    for _attempt in range(ATTEMPTS):
        with suppress(Conflict):
            return attempt()
        reread()
    return attempt()


def timestamp(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _message(error: Any) -> str:
    try:
        status = json.loads(error.body)
        # Only a cause names the disruption budget that refused an eviction.
        budgets = [each for each in status.get("details", {}).get("causes", []) if each["reason"] == "DisruptionBudget"]
        return " ".join(each["message"] for each in (status, *budgets))
    except (TypeError, ValueError, KeyError, AttributeError):
        return str(error.reason)
