"""A BMC's address and account, and the rule that a wrong password is tried once in a run."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ...module_utils.basics.findings import Refusal
from ..ansible_api import scratch

TIMEOUT = 30
"""Seconds for one request."""


class WrongPassword(Exception):
    """The BMC has turned the login down, with this answer."""


@dataclass(frozen=True)
class Account:
    """It is built in the task that needs it, and is never part of a state, a result or a module's arguments."""

    address: str
    username: str = field(repr=False)
    password: str = field(repr=False)
    verify: bool | str = True
    """Whether to verify the certificate, or the file to verify it with."""

    @contextmanager
    def one_attempt(self) -> Iterator[None]:
        """Surround each request. The run's forks take turns, so each learns of a refusal before it would try."""
        name = hashlib.sha256(f"{self.address} {self.username}".encode()).hexdigest()
        with scratch.shared(f"bmc-{name}") as refused:
            if not (evidence := refused.read()):
                try:
                    yield
                    return
                except WrongPassword as answer:
                    refused.write(evidence := f"{self.address} turns the login down: {answer}.")
        raise Refusal("bmc_login_refused", evidence)

    def hidden(self, text: object) -> str:
        """A BMC's errors and logs may repeat what it was sent."""
        return str(text).replace(self.password, "***")
