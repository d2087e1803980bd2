---
- name: Diagnose the GPU hosts
  ansible.builtin.import_playbook: baremetal.gpu.doctor
