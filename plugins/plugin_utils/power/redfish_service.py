"""Requests to a Redfish service, through DMTF's library."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from typing import Any

from ...module_utils.basics.findings import Refusal, quote
from ..basics import libraries
from .account import TIMEOUT, Account, WrongPassword

ROOT = "/redfish/v1/"
# The BMC lacks the resource, or keeps it from this account.
ABSENT = (403, 404, 405, 501)
MOST_PAGES = 200

Resource = dict[str, Any]


def at(resource: Any, *keys: str) -> Any:
    """Return a nested property. Any of them can be missing or null."""
    for key in keys:
        resource = resource.get(key) if isinstance(resource, dict) else None
    return resource


def objects(resource: Any, *keys: str) -> list[Resource]:
    listed = at(resource, *keys)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


class Service:
    def __init__(self, account: Account) -> None:
        self.account = account
        try:
            self._library = libraries.require("redfish.rest.v1")
        except Refusal as refusal:
            remedy = "Run `pip install 'redfish>=3.3'` where Ansible runs. Only a BMC needs it."
            raise Refusal("controller_incomplete", refusal.finding.evidence, remedy=remedy) from refusal
        # Left to itself, the library verifies no certificate, and sends a request eleven times, a reset included.
        self._client = self._library.HttpClient(
            account.address, cafile=account.verify, timeout=TIMEOUT, max_retry=0, check_connectivity=False
        )
        # A killed run would leave a session open, and a BMC has few.
        pair = base64.b64encode(f"{account.username}:{account.password}".encode()).decode()
        self._client.set_authorization_key(f"Basic {pair}")

    def get(self, path: str) -> Resource:
        return self._resource(path, *self._send("GET", path))

    def follow(self, link: Any) -> Resource:
        """Return what a link leads to, or nothing if the BMC does not offer that."""
        if not (path := link if isinstance(link, str) else at(link, "@odata.id")):
            return {}
        status, body = self._send("GET", path)
        return {} if status in ABSENT else self._resource(path, status, body)

    def links(self, collection: Resource) -> Iterator[Resource]:
        for _page in range(MOST_PAGES):
            yield from objects(collection, "Members")
            if not (following := collection.get("Members@odata.nextLink")):
                return
            collection = self.get(following)

    def members(self, link: Any) -> Iterator[Resource]:
        return filter(None, map(self.follow, self.links(self.follow(link))))

    def post(self, path: str, body: Resource) -> None:
        status, answer = self._send("POST", path, body)
        if not 200 <= status < 300:
            # A busy BMC answers 503, and may have acted all the same.
            code = "bmc_unreachable" if status >= 500 else "power_cycle_failed"
            raise self._refusal(code, json.dumps(body), status, answer)

    def _resource(self, path: str, status: int, body: Any) -> Resource:
        if status != 200 or not isinstance(body, dict):
            raise self._refusal("bmc_unreachable", path, status, body)
        return body

    def _refusal(self, code: str, asked: str, status: int, body: Any) -> Refusal:
        details = [str(each.get("Message", "")) for each in objects(body, "error", "@Message.ExtendedInfo")]
        said = " ".join(details).strip() or at(body, "error", "message") or "no Redfish message"
        evidence = f"{self.account.address} answers {asked} with HTTP {status}: {quote(self.account.hidden(said))}."
        return Refusal("bmc_login_refused" if status == 403 else code, evidence)

    def _send(self, method: str, path: str, body: Resource | None = None) -> tuple[int, Any]:
        address = self.account.address
        if not str(path).startswith("/"):  # It is appended to the address, and could change the host in that.
            raise Refusal("bmc_unreachable", f"{address} links to {quote(str(path))}, which is no path of its own.")
        with self.account.one_attempt():
            try:
                answer = self._client.post(path, body=body) if method == "POST" else self._client.get(path)
            except self._library.RetriesExhaustedError as error:
                is_tls = isinstance(error.__cause__, libraries.require("requests").exceptions.SSLError)
                code = "bmc_untrusted" if is_tls and self.account.verify else "bmc_unreachable"
                raise Refusal(code, f"{address} cannot be asked: {quote(_root_cause(error))}.") from None
            if answer.status == 401:
                raise WrongPassword("HTTP 401")
        try:
            return answer.status, json.loads(answer.read)
        except (ValueError, TypeError):
            return answer.status, None


def _root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
