---
- name: Reboot the hosts, and see it through
  ansible.builtin.import_playbook: baremetal.gpu.reboot
