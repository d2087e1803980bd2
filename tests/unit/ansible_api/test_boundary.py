"""Only plugin_utils/ansible_api/ uses Ansible's private API."""

import ast
from pathlib import Path

import pytest

PLUGINS = Path(__file__).resolve().parents[3] / "plugins"
PUBLIC = (
    "ansible.errors.",
    "ansible.module_utils.basic.AnsibleModule",
    "ansible.module_utils.urls",
    "ansible.plugins.inventory.BaseInventoryPlugin",
)
# What a plugin inherits, and what leads from a variable or a task into Ansible's own objects.
INHERITED = {"_task", "_loader", "_templar", "_connection", "_play_context", "_display", "_shared_loader_obj"}
INHERITED |= {"_execute_module", "_low_level_execute_command", "_make_tmp_path", "_transfer_file"}
WAYS_IN = {"raw_get", "get_play", "get_loader", "get_variable_manager", "_inventory", "_variable_manager"}
# A host cannot import plugin_utils, and a module has no other way to learn of --diff.
ALLOWED = {"module_utils/basics/entry.py": ["module._diff"]}


def private_uses(source):
    nodes = list(ast.walk(ast.parse(source)))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own = {ast.unparse(node) for node in attributes if isinstance(node.ctx, ast.Store)}
    imports = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    absolute = [node for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    imports += [f"{node.module}.{each.name}" for node in absolute for each in node.names]
    uses = [name for name in imports if name.split(".")[0] == "ansible" and not name.startswith(PUBLIC)]
    for node in attributes:
        text = ast.unparse(node)
        of_ansible = text.startswith(("module._", "templar._", "hostvars._")) or ".play._" in f".{text}"
        if (of_ansible or node.attr in INHERITED | WAYS_IN) and text not in own:
            uses.append(text)
    return uses


def test_no_other_folder_uses_private_api():
    files = [path for path in PLUGINS.rglob("*.py") if "ansible_api" not in path.relative_to(PLUGINS).parts]
    uses = {str(path.relative_to(PLUGINS)): private_uses(path.read_text(encoding="utf-8")) for path in files}
    assert {name: found for name, found in uses.items() if found} == ALLOWED, "move it to plugin_utils/ansible_api/"


@pytest.mark.parametrize(
    "source",
    [
        "from ansible import context",
        "import ansible.playbook.task",
        "self._task.args",
        "hostvars.raw_get(name)",
        "context.play._anything",
    ],
)
def test_a_private_use_is_seen(source):
    assert private_uses(source)
