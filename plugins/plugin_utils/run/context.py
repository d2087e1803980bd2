"""What a task works with."""

from __future__ import annotations

import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..ansible_api.inventory import unevaluated_variables
from ..ansible_api.play import Play
from ..ansible_api.remote import Remote
from ..cluster import credentials
from ..cluster.api import Cluster
from ..cluster.nodes import Nodes
from ..settings.variables import Settings
from .profile import ROLE_ALONE, Profile
from .state import HostState, aliases


@dataclass
class Context:
    remote: Remote
    variables: Mapping[str, Any]
    play: Play
    _nodes: Nodes | None = field(default=None, init=False)

    @property
    def apply(self) -> bool:
        return not self.play.check_mode

    @cached_property
    def profile(self) -> Profile:
        """For a task that runs once. The hosts of a play all have the same."""
        state = HostState.registered(self.variables, self.play.path)
        return state.profile if state else ROLE_ALONE

    @property
    def host_name(self) -> str:
        return str(self.variables["inventory_hostname"])

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.variables, self.play.templar)

    @property
    def has_cluster(self) -> bool:
        return credentials.named_by(self.settings) is not None

    @cached_property
    def cluster(self) -> Cluster | None:
        named = credentials.named_by(self.settings)
        return Cluster(named) if named else None

    def nodes(self) -> Nodes:
        """Return the Nodes as this task first read them."""
        if self._nodes is None:
            self._nodes = Nodes.of(self.cluster) if self.cluster else Nodes([])
        return self._nodes

    @property
    def is_slice(self) -> bool:
        # AWX tells a slice nothing of the others, but runs them all in a workflow that has their template's name.
        workflow = self.variables.get("awx_workflow_job_name")
        return bool(workflow) and workflow == self.variables.get("awx_job_template_name")

    @property
    def run_name(self) -> str:
        """Name this run for whoever finds its lock."""
        if job := self.variables.get("awx_job_id"):
            return f"AWX job {job}"
        user = os.environ.get("USER") or f"uid {os.getuid()}"
        return f"{user}@{socket.gethostname()} (pid {self.play.process_id})"

    def registered(self, variable: str) -> Mapping[str, Any]:
        """Return what an earlier task of this playbook found for the whole fleet."""
        result = self.variables.get(variable) or {}
        return result if result.get("playbook") == self.play.path else {}

    def fleet(self, among: str = "ansible_play_batch") -> dict[str, HostState]:
        """Return the state of each machine in the play, under its first name, for a task that runs once."""
        states = self.states(among)
        further = aliases(states)
        return {name: state for name, state in states.items() if name not in further}

    def states(self, among: str = "ansible_play_batch") -> dict[str, HostState]:
        hostvars = self.variables["hostvars"]
        states = {
            name: HostState.registered(unevaluated_variables(hostvars, name), self.play.path)
            for name in self.variables[among]
        }
        return {name: state for name, state in states.items() if state}
