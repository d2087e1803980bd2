---
- name: Serve reboot requests, and finish what earlier runs left
  ansible.builtin.import_playbook: baremetal.gpu.reconcile
