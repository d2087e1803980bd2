---
- name: Steer a rollout, a pool or a host
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  pre_tasks:
    - name: Check that the tags select something
      baremetal.gpu.preflight:
        task: check_tags
        roles: [gpu_maintenance]
        inseparable: [gpu_node_pool]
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
            - name: Inspect the host
              baremetal.gpu.preflight:
                task: inspect
                report_as: control
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts for the summary
              ansible.builtin.import_tasks: tasks/keep_host.yml

        - name: Count the pools' other hosts
          ansible.builtin.import_role:
            name: baremetal.gpu.gpu_node_pool
            tasks_from: peers.yml
            rolespec_validate: false

        - name: Change the pools and the Nodes
          baremetal.gpu.node_control:
            task: on_cluster
          register: baremetal_gpu_pools
          run_once: true  # noqa: run-once[task]

        - name: Stop the run at the hosts that refuse it
          ansible.builtin.fail:
            msg: "{{ baremetal_gpu_pools.refused[inventory_hostname] }}"
          when: inventory_hostname in baremetal_gpu_pools.refused | default([])
          any_errors_fatal: true

        - name: Hosts
          block:
            - name: Change the host's record
              baremetal.gpu.node_control:
                task: on_host
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts for the summary
              ansible.builtin.import_tasks: tasks/keep_host.yml

        - name: Return the nodes that were only waiting
          ansible.builtin.include_role:
            name: baremetal.gpu.gpu_maintenance
            rolespec_validate: false
          when: baremetal_gpu_pools.resumes

        - name: Finish
          ansible.builtin.import_tasks: tasks/finish.yml

        - name: Summary
          baremetal.gpu.run_report:
            task: summary
          register: baremetal_gpu_summary
          run_once: true  # noqa: run-once[task]

        - name: Give the verdict
          ansible.builtin.import_tasks: tasks/verdict.yml
