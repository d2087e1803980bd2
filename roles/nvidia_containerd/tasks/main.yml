---
- name: Leave if the host is known to need no change
  ansible.builtin.meta: end_role
  when: "'containerd' in baremetal_gpu_host.unchanged | default([])"
  tags: nvidia_containerd

- name: Give containerd the nvidia handler
  baremetal.gpu.component:
    task: apply
    name: containerd
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: nvidia_containerd
