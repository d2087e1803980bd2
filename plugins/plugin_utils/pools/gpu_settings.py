"""The GPU settings that a pool's hosts declare, gathered for its revision. Pure."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping

from ...module_utils.gpu_settings.kept import Rules
from ...module_utils.pools.status import PoolSettings
from ..settings.variables import Settings


def declared(settings: Settings) -> Rules:
    return {name: values for name, values in settings.of("gpu_settings").items() if values}


def gathered(by_host: Mapping[str, Rules], old: PoolSettings) -> PoolSettings:
    """What most hosts declare is the pool's, so that a host which joins with the same makes no new revision."""
    if all(old.of(host) == rules for host, rules in by_host.items()):
        return old
    # A slice of the inventory that has only exceptions says nothing about the rest.
    votes = Counter(json.dumps(rules, sort_keys=True) for host, rules in by_host.items() if host not in old.hosts)
    ranked = sorted(votes, key=lambda text: (-votes[text], json.loads(text) != old.common, text))
    common = json.loads(ranked[0]) if ranked else old.common
    return PoolSettings(common, {host: rules for host, rules in {**old.hosts, **by_host}.items() if rules != common})
