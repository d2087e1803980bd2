---
- name: Change the GPU hosts' driver
  ansible.builtin.import_playbook: baremetal.gpu.rollout
