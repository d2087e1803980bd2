---
- name: Plan the pool's configuration on the host
  baremetal.gpu.node_pool:
    task: dry_run
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
