"""run/tags.py predicts which tasks Ansible will run."""

from ansible.parsing.dataloader import DataLoader
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.task import Task
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.tags import is_selected
from hypothesis import example, given, settings
from hypothesis import strategies as st

TAGS = st.lists(st.sampled_from(["a", "b", "all", "always", "never", "tagged", "untagged"]), max_size=3, unique=True)


@settings(max_examples=1000)
@given(tags=TAGS, only=TAGS, skip=TAGS)
@example(tags=["untagged"], only=["tagged"], skip=[])
@example(tags=["never", "tagged"], only=["tagged"], skip=[])
def test_tags_select_what_ansible_selects(tags, only, skip):
    task = Task(block=Block(play=Play()))
    task.set_loader(DataLoader())
    task.tags = list(tags)
    assert is_selected(set(tags), only, skip) == task.evaluate_tags(only, skip, {}), (
        "plugin_utils/run/tags.py no longer agrees with Ansible's Taggable.evaluate_tags"
    )
