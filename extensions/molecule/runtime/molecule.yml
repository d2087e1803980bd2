---
platforms:
  - name: gpulab-runtime-one
    groups: [gpu_nodes]
    env: {GPUS: h100, KUBELET: "true"}
  - name: gpulab-runtime-two
    groups: [gpu_nodes]
    env: {GPUS: m60, KUBELET: "true"}
scenario:
  # The tests run site.yml themselves, on a cluster that already has an Operator.
  test_sequence: [destroy, create, verify, destroy]
