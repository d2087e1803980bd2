---
- name: Take the nodes through maintenance
  ansible.builtin.include_role:
    name: baremetal.gpu.gpu_maintenance
    rolespec_validate: false
  tags: gpu_verify
