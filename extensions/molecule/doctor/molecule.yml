---
platforms:
  - name: gpulab-doctor-h100
    groups: [gpu_nodes]
    env: {GPUS: h100}
  - name: gpulab-doctor-m60
    groups: [gpu_nodes]
    env: {GPUS: m60}
scenario:
  test_sequence: [destroy, create, converge, verify, destroy]
