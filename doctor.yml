---
- name: Name what is wrong with the GPU hosts, changing nothing
  ansible.builtin.import_playbook: baremetal.gpu.doctor
