---
platforms:
  - name: gpulab-default-h100
    groups: [gpu_nodes]
    env: {GPUS: h100}
  - name: gpulab-default-m60
    groups: [gpu_nodes]
    env: {GPUS: m60}
provisioner:
  inventory:
    host_vars:
      gpulab-default-m60: {gpu_node_pool_name: maxwell}
scenario:
  test_sequence: [destroy, syntax, create, check, converge, idempotence, verify, destroy]
