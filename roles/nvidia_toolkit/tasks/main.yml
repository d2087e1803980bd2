---
- name: Install and hold the container toolkit
  baremetal.gpu.role_step:
    step: toolkit
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
