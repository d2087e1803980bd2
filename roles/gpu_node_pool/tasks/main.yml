---
- name: Node pool
  tags: gpu_node_pool
  block:
    - name: Inspect the host and read its pool's declaration
      baremetal.gpu.node_pool:
        task: declare
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

    - name: Resolve each pool's configuration
      ansible.builtin.import_tasks: resolve.yml

    - name: Make a dry run of it on each host
      ansible.builtin.import_tasks: dry_run.yml

    - name: Store the pools
      ansible.builtin.import_tasks: store.yml

    - name: Store the pool on each host
      ansible.builtin.import_tasks: join.yml
