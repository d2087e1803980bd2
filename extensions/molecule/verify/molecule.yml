---
platforms:
  - name: gpulab-verify-one
    groups: [gpu_nodes]
    env: {GPUS: h100, KUBELET: "true"}
  - name: gpulab-verify-two
    groups: [gpu_nodes]
    env: {GPUS: h100, KUBELET: "true"}
scenario:
  # The tests run the playbooks themselves.
  test_sequence: [destroy, create, verify, destroy]
