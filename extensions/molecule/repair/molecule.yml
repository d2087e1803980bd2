---
platforms:
  - name: gpulab-repair-one
    groups: [gpu_nodes]
    env: {GPUS: h100, KUBELET: "true"}
  - name: gpulab-repair-two
    groups: [gpu_nodes]
    env: {GPUS: h100, KUBELET: "true"}
  - name: gpulab-repair-batch
    groups: [gpu_nodes]
    env: {GPUS: h100, SLURM: "true"}
scenario:
  # The tests run the playbooks themselves.
  test_sequence: [destroy, create, verify, destroy]
