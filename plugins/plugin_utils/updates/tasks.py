"""A rollout's kernel and OS updates: each host plans, the rollout fixes the versions, and each host downloads."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.codes.updates import UPDATES
from ...module_utils.basics.findings import Finding, finding
from ...module_utils.pools.status import PoolStatus
from ...module_utils.updates.model import Update
from ..run.context import Context
from ..run.state import HostState
from ..settings import update_policy
from . import freeze


def failed_kernels(pool: str, members: Mapping[str, HostState]) -> list[str]:
    """Refuse a pool whose hosts disagree, and return the kernels that none of them is to try again."""
    if policies := {name: state.update_policy for name, state in members.items() if state.host}:
        update_policy.agreed(pool, policies)
    return sorted({each for state in members.values() for each in state.host_status.failed_kernels})


def plan(context: Context, state: HostState, status: PoolStatus, failed: list[str]) -> dict[str, Any]:
    has_staged = state.host_status.updates.has_work
    result: dict[str, Any] = {}
    if state.update_policy.is_on:
        result = _ask(context, state, status, failed, download=False)
        if _frozen(state, status) is not None:
            state.findings.append(_frozen_note(status))
    if has_staged and not state.update.has_work:  # What an earlier run staged is dropped.
        result = _ask(context, state, status, failed, download=not state.profile.dry_run)
    return result


def fix_versions(status: PoolStatus, members: Mapping[str, HostState], now: int) -> PoolStatus:
    planned = [(state, state.host) for state in members.values() if state.host and state.update.has_work]
    plans = [(freeze.system_of(host.system), state.update.packages) for state, host in planned]
    return freeze.with_versions(status, planned[0][0].update_policy, plans, now) if planned else status


def download(context: Context, state: HostState, status: PoolStatus, failed: list[str]) -> dict[str, Any]:
    result = _ask(context, state, status, failed, download=True)
    state.update = Update()  # The rounds have no use for the list.
    return result


def _ask(context: Context, state: HostState, status: PoolStatus, failed: list[str], download: bool) -> dict[str, Any]:
    versions = _frozen(state, status)
    options = {"policy": serial.dump(state.update_policy), "versions": versions, "failed": failed, "download": download}
    answer = context.remote.call("os_updates", options)
    state.update = serial.load(Update, answer["update"])
    state.host_status = replace(state.host_status, updates=state.update.summary)
    said = {each.code for each in state.findings if each.code in UPDATES}
    state.findings += [serial.load(Finding, each) for each in answer["findings"] if each["code"] not in said]
    return {"changed": answer["changed"]}


def _frozen(state: HostState, status: PoolStatus) -> dict[str, str] | None:
    return freeze.frozen(status, state.update_policy, freeze.system_of(state.host.system)) if state.host else None


def _frozen_note(status: PoolStatus) -> Finding:
    since = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(status.rollout.since if status.rollout else 0))
    return finding("updates_frozen", f"The rollout of pool {status.name} has been under way since {since}.")
