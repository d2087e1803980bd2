---
- name: Find the pools' hosts outside this run
  baremetal.gpu.node_pool:
    task: find_peers
  register: baremetal_gpu_check  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Read their records, if no cluster speaks for them
  baremetal.gpu.node_pool:
    task: read_peer
    name: "{{ item }}"
  register: baremetal_gpu_peers  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]
  loop: "{{ baremetal_gpu_check.to_read }}"
  delegate_to: "{{ item }}"
