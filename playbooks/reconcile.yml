---
- name: Serve reboot requests, and finish what earlier runs left
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  pre_tasks:
    - name: Check that the tags select something
      baremetal.gpu.preflight:
        task: check_tags
        roles: [gpu_maintenance]
        inseparable: [gpu_node_pool, nvidia_driver, nvidia_toolkit, gpu_settings, gpu_health]
      register: baremetal_gpu_check
      run_once: true  # noqa: run-once[task]
      tags: always

    - name: Leave the hosts to the plays that they do select
      ansible.builtin.meta: end_play
      when: not baremetal_gpu_check.selected
      tags: always

  tasks:
    - name: Maintenance
      tags: gpu_maintenance
      block:
        - name: Preflight
          block:
            - name: Inspect the host and read its health
              baremetal.gpu.preflight:
                task: inspect
                report_as: reconcile
                plan: [health]
                advisory_health: true
                is_scheduled: true
                operations: [reboot, reconfigure, verify, repair]
              register: baremetal_gpu_host

            - name: Find out whether it calls for a reboot
              baremetal.gpu.reboot_request:
                task: prepare
                on_behalf_of: host
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts for the summary
              ansible.builtin.import_tasks: tasks/keep_host.yml

        - name: Count the pools' other hosts
          ansible.builtin.import_role:
            name: baremetal.gpu.gpu_node_pool
            tasks_from: peers.yml
            rolespec_validate: false

        - name: Check that the hooks can be loaded
          baremetal.gpu.maintenance:
            task: check_hooks
          run_once: true  # noqa: run-once[task]

        - name: Raise the requests
          baremetal.gpu.reboot_request:
            task: raise
            on_behalf_of: host
          register: baremetal_gpu_pools
          run_once: true  # noqa: run-once[task]

        - name: Serve them
          ansible.builtin.import_tasks: tasks/serve.yml

        - name: Summary
          baremetal.gpu.run_report:
            task: summary
            name_reboots: true
          register: baremetal_gpu_summary
          run_once: true  # noqa: run-once[task]

        - name: Give the verdict
          ansible.builtin.import_tasks: tasks/verdict.yml
