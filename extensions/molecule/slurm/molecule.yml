---
platforms:
  - name: gpulab-slurm-one
    groups: [gpu_nodes]
    env: {GPUS: t4, SLURM: "true"}
  - name: gpulab-slurm-both
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true", SLURM: "true"}
scenario:
  # The tests run the playbooks themselves.
  test_sequence: [destroy, create, verify, destroy]
