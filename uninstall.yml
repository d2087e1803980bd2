---
- name: Remove what the collection added, from idle hosts
  ansible.builtin.import_playbook: baremetal.gpu.uninstall
