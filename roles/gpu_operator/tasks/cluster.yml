---
- name: Label the nodes and deploy the GPU Operator
  baremetal.gpu.operator_release:
    task: deploy
  register: baremetal_gpu_fleet  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

# A task that is skipped still costs a fork for each host, and this does not.
- name: Leave if the node serves its GPUs
  ansible.builtin.meta: end_role
  when: inventory_hostname not in baremetal_gpu_fleet.refused | default([])

- name: Fail a node that does not
  ansible.builtin.fail:
    msg: "{{ baremetal_gpu_fleet.refused[inventory_hostname] }}"
