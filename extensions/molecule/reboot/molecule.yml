---
platforms:
  - name: gpulab-reboot-one
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
  - name: gpulab-reboot-two
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
  - name: gpulab-reboot-three
    groups: [gpu_nodes]
    env: {GPUS: t4, KUBELET: "true"}
scenario:
  # The tests run the playbooks themselves.
  test_sequence: [destroy, create, verify, destroy]
