---
- name: Show where each pool and node stands
  ansible.builtin.import_playbook: baremetal.gpu.status
