---
- name: Install and hold the container toolkit
  baremetal.gpu.component:
    task: apply
    name: toolkit
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: nvidia_toolkit
