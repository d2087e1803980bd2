---
- name: Show what a rollout would do, changing nothing
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  pre_tasks:
    - name: Check that the tags select something
      baremetal.gpu.preflight:
        task: check_tags
        roles: [gpu_node_pool]
        inseparable: [nvidia_driver, nvidia_toolkit, gpu_settings]
      register: baremetal_gpu_check
      run_once: true  # noqa: run-once[task]
      tags: always

    - name: Leave the hosts to the plays that they do select
      ansible.builtin.meta: end_play
      when: not baremetal_gpu_check.selected
      tags: always

  tasks:
    - name: Plan
      tags: gpu_node_pool
      block:
        - name: Preflight
          block:
            - name: Inspect the host and plan its packages
              baremetal.gpu.preflight:
                task: inspect
                report_as: plan
                plan: [driver, toolkit, gpu_settings, updates, health]
                stage_toolkit: true
                dry_run: true
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts for the summary
              ansible.builtin.import_tasks: tasks/keep_host.yml

        - name: Check that the hooks can be loaded
          baremetal.gpu.maintenance:
            task: check_hooks
          run_once: true  # noqa: run-once[task]

        - name: Resolve and check the pools
          ansible.builtin.import_tasks: tasks/pools.yml

        - name: Updates
          block:
            - name: Plan the kernel and OS updates
              baremetal.gpu.rollout:
                task: plan_updates
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts for the summary
              ansible.builtin.import_tasks: tasks/keep_host.yml

        - name: Show the plan
          baremetal.gpu.run_report:
            task: plan
          register: baremetal_gpu_summary
          run_once: true  # noqa: run-once[task]

        - name: Give the verdict
          ansible.builtin.import_tasks: tasks/verdict.yml
