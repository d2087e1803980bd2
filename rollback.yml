---
- name: Return each pool to an earlier revision
  ansible.builtin.import_playbook: baremetal.gpu.rollback
