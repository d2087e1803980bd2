---
- name: Test that the GPUs compute, and are as fast as they should be
  ansible.builtin.import_playbook: baremetal.gpu.verify
