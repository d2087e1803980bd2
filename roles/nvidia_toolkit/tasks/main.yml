---
- name: Leave if the host is known to need no change
  ansible.builtin.meta: end_role
  when: "'toolkit' in baremetal_gpu_host.unchanged | default([])"
  tags: nvidia_toolkit

- name: Install and hold the container toolkit
  baremetal.gpu.component:
    task: apply
    name: toolkit
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: nvidia_toolkit
