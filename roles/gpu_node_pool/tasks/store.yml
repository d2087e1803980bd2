---
- name: Check the whole request, and store the pools
  baremetal.gpu.node_pool:
    task: store
  register: baremetal_gpu_pools  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Stop the run at the hosts that refuse it
  ansible.builtin.fail:
    msg: "{{ baremetal_gpu_pools.refused[inventory_hostname] }}"
  when: inventory_hostname in baremetal_gpu_pools.refused | default([])
  any_errors_fatal: true
