---
- name: Leave if the host is known to need no change
  ansible.builtin.meta: end_role
  when: "'gpu_settings' in baremetal_gpu_host.unchanged | default([])"
  tags: gpu_settings

- name: Apply or stage the GPUs' settings
  baremetal.gpu.component:
    task: apply
    name: gpu_settings
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: gpu_settings
