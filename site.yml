---
- name: Bring GPU hosts from bare to serving, without disturbing a job
  ansible.builtin.import_playbook: baremetal.gpu.site
