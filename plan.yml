---
- name: Show what a rollout would do, changing nothing
  ansible.builtin.import_playbook: baremetal.gpu.plan
