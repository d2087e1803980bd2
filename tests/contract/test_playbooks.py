"""What every playbook must set, whatever the user's ansible.cfg says."""

import yaml
from lab.shell import CHECKOUT


def test_every_play_runs_its_hosts_in_step():
    """Under `free`, a task that runs once would not see every host's result."""
    plays = [play for path in (CHECKOUT / "playbooks").glob("*.yml") for play in yaml.safe_load(path.read_text())]
    assert {play.get("strategy") for play in plays} == {"linear"}
