"""From a host's variables to its BMC."""

from __future__ import annotations

import os
from collections.abc import Mapping

from ...module_utils.basics.findings import Refusal
from ..settings import bmc
from ..settings.variables import Settings
from . import ipmi, redfish
from .account import Account
from .identity import Identity
from .server import Server

PREFIX, ENVIRONMENT_PREFIX = "gpu_maintenance_bmc", "BAREMETAL_GPU_BMC"


def named_by(settings: Settings, environment: Mapping[str, str] = os.environ) -> Account | None:
    given = settings.of(PREFIX)
    if not given["address"]:
        return None
    for part in ("username", "password"):
        injected = f"{ENVIRONMENT_PREFIX}_{part.upper()}"
        given[part] = given[part] or bmc.login(injected, environment.get(injected, ""))
        if not given[part]:
            evidence = f"{PREFIX}_address is set, but neither {PREFIX}_{part} nor {injected} in the environment."
            raise Refusal("bmc_login_refused", evidence, remedy="Set one of them.")
    if given["address"].startswith("http://") and given["validate_certs"]:
        remedy = f"Use https://, or set {PREFIX}_validate_certs to false."
        raise Refusal("bmc_untrusted", f"{given['address']} has no TLS.", remedy=remedy)
    verify = given["validate_certs"] and (given["ca_file"] or True)
    return Account(given["address"], given["username"], given["password"], verify)


def server(account: Account, host: Identity) -> Server:
    """Find the host behind the BMC, or refuse."""
    return _connect(account, host)


def only_system(account: Account) -> Server:
    """For reading only: nothing says whose it is."""
    return _connect(account, None)


def _connect(account: Account, host: Identity | None) -> Server:
    return (ipmi.Chassis if account.address.startswith("ipmi://") else redfish.System)(account, host)
