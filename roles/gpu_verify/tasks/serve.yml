---
- name: Check that the hooks can be loaded
  baremetal.gpu.maintenance:
    task: check_hooks
  run_once: true  # noqa: run-once[task]

- name: Check the requests
  baremetal.gpu.verify_request:
    task: check
  register: baremetal_gpu_pools  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Stop the run at the hosts that refuse it
  ansible.builtin.fail:
    msg: "{{ baremetal_gpu_pools.refused[inventory_hostname] }}"
  when: inventory_hostname in baremetal_gpu_pools.refused | default([])
  any_errors_fatal: true

- name: Request
  block:
    - name: Store the host's request
      baremetal.gpu.verify_request:
        task: store
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  rescue:
    - name: Keep the host for the summary, unless the failure is not one of ours
      baremetal.gpu.run_report:
        task: keep_host
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

- name: Take the nodes through maintenance
  ansible.builtin.include_role:
    name: baremetal.gpu.gpu_maintenance
    rolespec_validate: false
