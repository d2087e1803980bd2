"""Calling the collection's modules on a host from an action plugin."""

from __future__ import annotations

import signal
from contextlib import suppress
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Finding, Refusal, quote

# A host that dies in mid-call sends nothing, and ssh would wait for ever.
KEEPALIVE = "-o ServerAliveInterval=15 -o ServerAliveCountMax=8"


class Remote:
    def __init__(self, action: Any, task_vars: dict[str, Any]) -> None:
        self._action = action
        self._task_vars = task_vars
        self.facts: dict[str, Any] = {}
        """What Ansible learnt on the way, such as the interpreter, to be handed back with the result."""
        if str(action._connection.transport).rpartition(".")[2] == "ssh":
            connection = action._connection
            connection.set_option("ssh_extra_args", f"{connection.get_option('ssh_extra_args') or ''} {KEEPALIVE}")

    def call(self, module: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the module's result; raise its failure as a refusal."""
        try:
            result: dict[str, Any] = self._action._execute_module(
                f"baremetal.gpu.{module}", arguments, task_vars=self._task_vars
            )
        except AnsibleConnectionFailure as error:
            self.disconnect()
            raise Refusal("host_unreachable", f"Ansible says {quote(str(error))}.") from error
        except AnsibleError as error:
            self.disconnect()
            raise Refusal("connection_failed", f"Ansible could not run {module}: {quote(str(error))}.") from error
        self.facts |= result.pop("ansible_facts", {})
        result.pop("invocation", None)
        return checked(result)

    def call_within(self, seconds: int, module: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """For a module that only reads. A host can accept a connection and then never answer."""

        def give_up(*_signal: object) -> None:
            raise AnsibleConnectionFailure(f"The host gave no answer in {seconds} s")

        earlier = signal.signal(signal.SIGALRM, give_up)
        signal.alarm(seconds)
        try:
            return self.call(module, arguments)
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, earlier)

    def disconnect(self) -> None:
        """Drop the connection, which a reboot leaves stale."""
        self._action._connection._shell.tmpdir = None
        with suppress(AnsibleError):
            self._action._connection.reset()


def checked(result: dict[str, Any]) -> dict[str, Any]:
    if not result.get("failed"):
        return result
    if result.get("findings"):
        raise Refusal.of(serial.load(Finding, result["findings"][0]))
    detail = str(result.get("module_stderr") or result.get("module_stdout") or result.get("exception") or "")
    said = f"{result.get('msg', '')} {detail[-400:]}"
    raise Refusal("connection_failed", f"Ansible says {quote(said)}.")
