---
- name: Write an archive for the vendor about each GPU host, changing nothing
  ansible.builtin.import_playbook: baremetal.gpu.support_bundle
