"""Turning credentials into a client, so that no key stays in a file and no failed login goes unnoticed."""

from __future__ import annotations

import fcntl
import logging
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import yaml

from ...module_utils.basics import files
from ...module_utils.basics.findings import Refusal, quote
from ..basics.libraries import require
from .credentials import Credentials

LOG_IN = "Log in again, until kubectl works with this kubeconfig for the user that runs Ansible."


class Login(logging.Handler):
    """The client only logs the failure of a login plugin, and then goes on without credentials."""

    def __init__(self, credentials: Credentials) -> None:
        super().__init__(logging.ERROR)
        self._credentials = credentials
        self.failure: Refusal | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.module == "kube_config":
            evidence = f"The login plugin of {self._credentials} failed: {quote(record.getMessage())}."
            self.failure = Refusal("cluster_unreachable", evidence, remedy=LOG_IN)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """The plugin runs again before any request that finds its token expired."""
        logging.root.addHandler(self)
        try:
            yield
        finally:
            logging.root.removeHandler(self)

    def client(self) -> Any:
        kubernetes, credentials = require("kubernetes"), self._credentials
        if not credentials.inline and not os.path.isfile(credentials.kubeconfig):
            raise Refusal("cluster_unreachable", f"The controller has no file {credentials}.")
        configuration, kube_config = kubernetes.client.Configuration(), kubernetes.config.kube_config
        # For a connection that has gone stale. An answer that asks for patience is the caller's to wait out.
        configuration.retries = require("urllib3").Retry(1, respect_retry_after_header=False)
        try:
            with self.watched():
                _load(kube_config, credentials, configuration)
            client = kubernetes.client.ApiClient(configuration)
            _keep_keys_in_memory(client.rest_client.pool_manager.connection_pool_kw)
            return client
        except require("oauthlib.oauth2").OAuth2Error as error:
            evidence = f"The identity provider does not renew the token in {credentials}: {quote(str(error))}."
            raise Refusal("cluster_unreachable", evidence, remedy=LOG_IN) from None
        except Exception as error:  # The client lets YAML, type and key errors through, which may quote a secret.
            is_safe = isinstance(error, (kubernetes.config.ConfigException, OSError))
            reason = quote(str(error)) if is_safe else type(error).__name__
            raise Refusal("cluster_unreachable", f"{credentials} is not a usable kubeconfig: {reason}.") from None
        finally:
            # The client writes embedded keys to files, and leaves this to an exit handler, which no worker runs.
            kube_config._cleanup_temp_files()


def _load(kube_config: Any, credentials: Credentials, configuration: Any) -> None:
    context, path = credentials.context or None, credentials.kubeconfig
    if credentials.inline:
        kube_config.load_kube_config_from_dict(credentials.inline, context, configuration, False)
        return
    with _sole_refresher(path):
        merger = kube_config.KubeConfigMerger(path)

        def save() -> None:
            """Keep a renewed token, as kubectl does. The client's own way would empty the file first."""
            if os.access(path, os.W_OK) and merger.config_files != merger.config_saved:
                with suppress(OSError):  # The token still serves this worker.
                    files.replace(path, files.Secret(yaml.safe_dump(merger.config_files[path], sort_keys=False)))

        kube_config.KubeConfigLoader(merger.config, context, None, None, save).load_and_set(configuration)


@contextmanager
def _sole_refresher(path: str) -> Iterator[None]:
    """A refresh token may be good for one use, so workers take turns. The file is replaced, so its folder is locked."""
    if "auth-provider" not in (files.read(path) or ""):
        yield
        return
    folder = os.open(os.path.dirname(os.path.realpath(path)), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _keep_keys_in_memory(pool: dict[str, Any]) -> None:
    """urllib3 would read the files again for each connection."""
    authority, certificate, key = (pool.pop(name, None) for name in ("ca_certs", "cert_file", "key_file"))
    context = require("urllib3.util.ssl_").create_urllib3_context(cert_reqs=pool["cert_reqs"])
    if authority:
        context.load_verify_locations(authority)
    elif pool["cert_reqs"] != ssl.CERT_NONE:
        context.load_default_certs()
    if certificate:
        context.load_cert_chain(certificate, key, password="")  # With None, OpenSSL would ask at the terminal.
    pool["ssl_context"] = context
