---
- name: Validate the driver and the GPUs
  baremetal.gpu.health_gate:
    task: enforce
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: gpu_health
