---
- name: Remove the collection's work from the GPU hosts
  ansible.builtin.import_playbook: baremetal.gpu.uninstall
