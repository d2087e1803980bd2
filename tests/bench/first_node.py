"""How long a rollout of 1,000 idle replayed hosts without a cluster takes to reach its first node."""

from pathlib import Path

from . import replayed
from .waiting import started, until_taken

HOSTS = 1000


def measure(lab):
    hosts, environment = replayed.inventory(lab, HOSTS, replayed.record(lab))
    state = Path(environment["REPLAY_STATE"])
    (state / "all.idle").touch()
    with started(lab, ["ansible-playbook", f"--inventory={hosts}", "rollout.yml"], environment) as run:
        return {"first_node_of_1000_s": until_taken(run, state)}
