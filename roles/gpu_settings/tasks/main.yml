---
- name: Apply or stage the GPUs' settings
  baremetal.gpu.component:
    task: apply
    name: gpu_settings
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: gpu_settings
