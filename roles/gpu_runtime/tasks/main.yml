---
- name: Leave if the host is known to need no change
  ansible.builtin.meta: end_role
  when: "'runtimes' in baremetal_gpu_host.unchanged | default([])"
  tags: gpu_runtime

- name: Wire the other container runtimes to the GPUs
  baremetal.gpu.component:
    task: apply
    name: runtimes
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: gpu_runtime
