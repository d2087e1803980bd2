---
- name: Check that the hooks can be loaded
  baremetal.gpu.maintenance:
    task: check_hooks
  run_once: true  # noqa: run-once[task]

- name: Resolve, check and store the pools
  ansible.builtin.import_tasks: pools.yml

- name: Stage
  block:
    - name: Stage the driver, the toolkit and the GPUs' settings
      baremetal.gpu.rollout:
        task: stage
      register: baremetal_gpu_host

    - name: Plan the kernel and OS updates
      baremetal.gpu.rollout:
        task: plan_updates
      register: baremetal_gpu_host
  rescue:
    - name: Keep failed hosts for the summary
      ansible.builtin.import_tasks: keep_host.yml

- name: Start the rollout
  baremetal.gpu.rollout:
    task: start
  register: baremetal_gpu_pools
  run_once: true  # noqa: run-once[task]

- name: Queue
  block:
    - name: Download the updates, and queue the hosts that need maintenance
      baremetal.gpu.rollout:
        task: queue
      register: baremetal_gpu_host
  rescue:
    - name: Keep failed hosts for the summary
      ansible.builtin.import_tasks: keep_host.yml

- name: Take the nodes through maintenance
  ansible.builtin.include_role:
    name: baremetal.gpu.gpu_maintenance
    rolespec_validate: false

- name: Finish
  ansible.builtin.import_tasks: finish.yml
