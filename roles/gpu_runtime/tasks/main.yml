---
- name: Wire the other container runtimes to the GPUs
  baremetal.gpu.component:
    task: apply
    name: runtimes
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: gpu_runtime
