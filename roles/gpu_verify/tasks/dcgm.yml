---
- name: Install and hold DCGM, if it is asked for
  baremetal.gpu.component:
    task: apply
    name: dcgm
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: gpu_verify
