"""A module that only returns a diff."""

from ansible.module_utils.basic import AnsibleModule
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import entry

entry.serve(AnsibleModule({}), lambda: {"diff": []})
