---
- name: Settle each pool's configuration
  ansible.builtin.import_role:
    name: baremetal.gpu.gpu_node_pool
    tasks_from: settle.yml
    rolespec_validate: false

- name: Download and check the packages everywhere
  baremetal.gpu.role_step:
    step: stage
  register: baremetal_gpu_host

- name: Plan the kernel and OS updates
  baremetal.gpu.role_step:
    step: plan_updates
  register: baremetal_gpu_host

- name: Start the rollout
  baremetal.gpu.role_step:
    step: start_rollout
  register: baremetal_gpu_pools
  run_once: true  # noqa: run-once[task]

- name: Download the updates, and queue the hosts that need maintenance
  baremetal.gpu.role_step:
    step: queue
  register: baremetal_gpu_host

- name: Take the nodes through their windows
  ansible.builtin.include_role:
    name: baremetal.gpu.gpu_maintenance
    rolespec_validate: false

- name: Finish
  ansible.builtin.import_tasks: finish.yml
