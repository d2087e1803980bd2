---
- name: Bring each pool's nodes to its active configuration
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
            - name: Inspect the host and plan its packages
              baremetal.gpu.preflight:
                task: inspect
                report_as: rollout
                plan: [driver, toolkit, gpu_settings, updates]
                stage_toolkit: true
                operations: [reboot, reconfigure, verify]
                default_wait: 3600
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts for the summary
              ansible.builtin.import_tasks: tasks/keep_host.yml

        - name: Roll
          ansible.builtin.import_tasks: tasks/roll.yml

        - name: Summary
          baremetal.gpu.run_report:
            task: summary
          register: baremetal_gpu_summary
          run_once: true  # noqa: run-once[task]

        - name: Give the verdict
          ansible.builtin.import_tasks: tasks/verdict.yml
