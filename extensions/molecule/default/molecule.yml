---
platforms:
  - name: gpulab-default-h100
    groups: [gpu_nodes]
    env: {GPUS: h100}
  - name: gpulab-default-m60
    groups: [gpu_nodes]
    env: {GPUS: m60}
scenario:
  test_sequence: [destroy, syntax, create, check, converge, idempotence, verify, destroy]
