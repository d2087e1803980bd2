"""The secrets among a host's variables, for keeping them out of what others wrote."""

from __future__ import annotations

import os
import re
from urllib.parse import unquote

from .variables import VARIABLES, Settings

IN_A_URL = re.compile(r"://[^/:@]*:(.+)@")
INJECTED = "BAREMETAL_GPU_BMC_PASSWORD"


def of(settings: Settings) -> list[str]:
    texts = {name: value for name in VARIABLES if isinstance(value := settings[name], str)}
    in_urls = [found[1] for value in texts.values() if (found := IN_A_URL.search(value))]
    plain = [value for name, value in texts.items() if name.endswith("_password")]
    return list(filter(None, [*plain, *in_urls, *map(unquote, in_urls), os.environ.get(INJECTED)]))
