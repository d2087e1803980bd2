---
- name: Give the host its copy of the pool
  baremetal.gpu.node_pool:
    task: join
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
