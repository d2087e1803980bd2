---
- name: Give containerd the nvidia handler
  baremetal.gpu.component:
    task: apply
    name: containerd
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: nvidia_containerd
