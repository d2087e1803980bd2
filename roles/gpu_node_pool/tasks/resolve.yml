---
- name: Count the pools' other hosts
  ansible.builtin.import_tasks: peers.yml

- name: Choose each pool's configuration
  baremetal.gpu.node_pool:
    task: resolve
  register: baremetal_gpu_pools  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]
