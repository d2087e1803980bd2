---
platforms:
  - name: gpulab-driver-ubuntu
    groups: [gpu_nodes]
    env: {GPUS: t4, SYSTEM: ubuntu-24.04}
  - name: gpulab-driver-rocky
    groups: [gpu_nodes]
    env: {GPUS: t4, SYSTEM: rocky-9}
provisioner:
  inventory:
    group_vars:
      gpu_nodes:
        nvidia_driver_version: "570"
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
