---
- name: Identify the host
  baremetal.gpu.role_step:
    step: observe
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

- name: Serve the cluster
  ansible.builtin.import_tasks: cluster.yml
