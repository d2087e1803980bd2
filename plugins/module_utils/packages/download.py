"""Fetching a small file where the package manager has no tool for it."""

from __future__ import annotations

import os

from ..basics.findings import Refusal, quote
from . import trouble
from .model import Access

LARGEST = 1 << 20


def fetch_text(url: str, access: Access, host_proxy: str) -> str:
    from ansible.module_utils.urls import open_url  # Slow to import, and most runs fetch nothing.

    if proxy := access.proxy or host_proxy:
        os.environ.update(http_proxy=proxy, https_proxy=proxy)  # The only way to give open_url one.
    try:
        credentials = {"url_username": access.username, "url_password": access.password} if access.username else {}
        return str(open_url(url, timeout=60, **credentials).read(LARGEST).decode(errors="replace"))
    except OSError as error:
        if cause := trouble.of_repository(str(error), url):
            raise Refusal.of(cause) from error
        raise Refusal("repository_unreachable", f"{url} gives {quote(str(error))}.") from error
