"""Which cluster a run uses: the one that a variable names, or the one in AWX's Kubernetes credential."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..basics import parsers
from ..settings.variables import Settings


@dataclass(frozen=True)
class Credentials:
    kubeconfig: str = ""
    context: str = ""
    inline: dict[str, Any] = field(default_factory=dict, repr=False)
    """A whole kubeconfig, if there is no file."""

    def __str__(self) -> str:
        return self.kubeconfig or "K8S_AUTH_HOST"


def named_by(settings: Settings, environment: Mapping[str, str] = os.environ) -> Credentials | None:
    given = {
        name.removeprefix("K8S_AUTH_"): value.strip() for name, value in environment.items() if "K8S_AUTH_" in name
    }
    if kubeconfig := settings["baremetal_gpu_kubeconfig"] or given.get("KUBECONFIG"):
        return Credentials(kubeconfig, settings["baremetal_gpu_kube_context"] or given.get("CONTEXT", ""))
    if not given.get("HOST"):
        return None
    server = given["HOST"].rstrip("/")
    cluster: dict[str, Any] = {"server": server if "://" in server else f"https://{server}"}
    if not parsers.boolean("K8S_AUTH_VERIFY_SSL", given.get("VERIFY_SSL") or True):
        cluster["insecure-skip-tls-verify"] = True
    elif given.get("SSL_CA_CERT"):
        cluster["certificate-authority"] = given["SSL_CA_CERT"]
    fields = {"token": "API_KEY", "client-certificate": "CERT_FILE", "client-key": "KEY_FILE"}
    user = {key: given[name] for key, name in fields.items() if given.get(name)}
    return Credentials(
        inline={
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "given", "cluster": cluster}],
            "users": [{"name": "given", "user": user}],
            "contexts": [{"name": "given", "context": {"cluster": "given", "user": "given"}}],
            "current-context": "given",
        }
    )
