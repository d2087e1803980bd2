---
- name: Find the pools' hosts outside this run
  baremetal.gpu.role_step:
    step: find_peers
  register: baremetal_gpu_check  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Read their records, if no cluster speaks for them
  baremetal.gpu.role_step:
    step: visit_peer
    argument: "{{ item }}"
  register: baremetal_gpu_peers  # noqa: var-naming[no-role-prefix]
  loop: "{{ baremetal_gpu_check.visit }}"
  delegate_to: "{{ item }}"
  run_once: true  # noqa: run-once[task]
