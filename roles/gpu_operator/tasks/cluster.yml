---
- name: Label the nodes and deploy the GPU Operator
  baremetal.gpu.operator_release:
    task: deploy
  register: baremetal_gpu_fleet  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Check that the node serves its GPUs
  ansible.builtin.fail:
    msg: "{{ baremetal_gpu_fleet.refused[inventory_hostname] }}"
  when: inventory_hostname in baremetal_gpu_fleet.refused | default([])
