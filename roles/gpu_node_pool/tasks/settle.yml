---
- name: Count the pools' other hosts
  ansible.builtin.import_tasks: peers.yml

- name: Choose each pool's configuration
  baremetal.gpu.role_step:
    step: settle
  register: baremetal_gpu_pools  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Try it on each host
  baremetal.gpu.role_step:
    step: try
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

- name: Check the whole request, and store the pools
  baremetal.gpu.role_step:
    step: commit
  register: baremetal_gpu_pools  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Stop the run at the hosts that refuse it
  ansible.builtin.fail:
    msg: "{{ baremetal_gpu_pools.refused[inventory_hostname] }}"
  when: inventory_hostname in baremetal_gpu_pools.refused | default([])
  any_errors_fatal: true
