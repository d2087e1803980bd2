---
- name: Validate the driver and the GPUs
  baremetal.gpu.role_step:
    step: health
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
