---
platforms:
  - name: gpulab-lived-in-busy
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
  - name: gpulab-lived-in-serving
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
  - name: gpulab-lived-in-shelved
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
scenario:
  # The tests run the playbooks themselves.
  test_sequence: [destroy, create, verify, destroy]
