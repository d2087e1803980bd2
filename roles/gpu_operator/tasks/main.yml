---
- name: GPU Operator
  tags: gpu_operator
  block:
    # A sick host stays in the play, so that its Node is marked before the Operator comes.
    - name: Read the host's health
      baremetal.gpu.health_gate:
        task: read
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

    - name: Serve the cluster
      ansible.builtin.import_tasks: cluster.yml
