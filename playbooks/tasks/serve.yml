---
- name: Count the pools' other hosts
  ansible.builtin.import_role:
    name: baremetal.gpu.gpu_node_pool
    tasks_from: peers.yml
    rolespec_validate: false

- name: Raise the requests
  baremetal.gpu.role_step:
    step: raise_requests
  register: baremetal_gpu_pools
  run_once: true  # noqa: run-once[task]

- name: Stop the run at the hosts that refuse it
  ansible.builtin.fail:
    msg: "{{ baremetal_gpu_pools.refused[inventory_hostname] }}"
  when: inventory_hostname in baremetal_gpu_pools.refused | default([])
  any_errors_fatal: true

- name: Store them on hosts that have no Node
  baremetal.gpu.role_step:
    step: take_request
  register: baremetal_gpu_host

- name: Take the nodes through their windows
  ansible.builtin.include_role:
    name: baremetal.gpu.gpu_maintenance
    rolespec_validate: false

- name: Finish
  ansible.builtin.import_tasks: finish.yml
