---
platforms:
  - name: gpulab-rollout-one
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
  - name: gpulab-rollout-two
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
  - name: gpulab-rollout-three
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
  - name: gpulab-rollout-four
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
scenario:
  # The tests run the playbooks themselves.
  test_sequence: [destroy, create, verify, destroy]
