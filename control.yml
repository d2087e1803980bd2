---
- name: Steer a rollout, a pool or a host
  ansible.builtin.import_playbook: baremetal.gpu.control
