"""What a step works with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..basics.remote import Remote
from ..basics.settings import Settings
from ..cluster.api import Cluster
from .state import HostState


@dataclass
class Context:
    remote: Remote
    variables: Mapping[str, Any]
    extra_variables: Mapping[str, Any]
    templar: Any
    playbook: str
    apply: bool

    @property
    def host_name(self) -> str:
        return str(self.variables["inventory_hostname"])

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.variables, self.templar)

    @cached_property
    def cluster(self) -> Cluster | None:
        return Cluster.named_by(self.settings)

    def fleet(self) -> dict[str, HostState]:
        """Return the state of each host in the play, for a step that runs once."""
        hostvars = self.variables["hostvars"]
        states = {
            name: HostState.registered(hostvars[name], self.playbook) for name in self.variables["ansible_play_batch"]
        }
        return {name: state for name, state in states.items() if state}
