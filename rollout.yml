---
- name: Bring each pool's nodes to its active configuration
  ansible.builtin.import_playbook: baremetal.gpu.rollout
