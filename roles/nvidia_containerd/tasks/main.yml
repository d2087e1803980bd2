---
- name: Give containerd the nvidia handler
  baremetal.gpu.role_step:
    step: containerd
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
