---
- name: Resolve each pool's configuration
  ansible.builtin.import_role:
    name: baremetal.gpu.gpu_node_pool
    tasks_from: resolve.yml
    rolespec_validate: false

- name: Dry run
  block:
    - name: Make a dry run of it on each host
      ansible.builtin.import_role:
        name: baremetal.gpu.gpu_node_pool
        tasks_from: dry_run.yml
        rolespec_validate: false
  rescue:
    - name: Keep failed hosts for the summary
      ansible.builtin.import_tasks: keep_host.yml

- name: Store the pools
  ansible.builtin.import_role:
    name: baremetal.gpu.gpu_node_pool
    tasks_from: store.yml
    rolespec_validate: false
