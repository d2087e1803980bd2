---
- name: Show what a rollout would do, changing nothing
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Observe each host and try the request on it
      baremetal.gpu.role_step:
        step: start
        argument: plan
      register: baremetal_gpu_host

    - name: Settle each pool's configuration
      ansible.builtin.import_role:
        name: baremetal.gpu.gpu_node_pool
        tasks_from: settle.yml
        rolespec_validate: false

    - name: Plan the kernel and OS updates
      baremetal.gpu.role_step:
        step: plan_updates
      register: baremetal_gpu_host

    - name: Summary
      baremetal.gpu.role_step:
        step: plan
      register: baremetal_gpu_summary
      run_once: true  # noqa: run-once[task]

    - name: Give the verdict
      ansible.builtin.import_tasks: tasks/verdict.yml
