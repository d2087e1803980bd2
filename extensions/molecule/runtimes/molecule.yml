---
platforms:
  - name: gpulab-runtimes-docker
    groups: [gpu_nodes]
    env: {GPUS: h100, ENGINE: docker}
  - name: gpulab-runtimes-podman
    groups: [gpu_nodes]
    env: {GPUS: h100, ENGINE: podman}
  - name: gpulab-runtimes-edge
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true", DISTRIBUTION: k3s}
  - name: gpulab-runtimes-claims
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
  - name: gpulab-runtimes-batch
    groups: [gpu_nodes]
    env: {GPUS: t4, SLURM: "true"}
scenario:
  # The tests run the playbooks themselves.
  test_sequence: [destroy, create, verify, destroy]
