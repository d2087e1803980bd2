---
- name: Label the nodes and install the GPU Operator
  baremetal.gpu.role_step:
    step: operator
  register: baremetal_gpu_fleet  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]
