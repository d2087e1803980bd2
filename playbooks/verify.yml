---
- name: Test that the GPUs compute, and are as fast as they should be
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  pre_tasks:
    - name: Check that the tags select something
      baremetal.gpu.preflight:
        task: check_tags
        roles: [gpu_verify]
        inseparable: [gpu_maintenance, gpu_health]
      register: baremetal_gpu_check
      run_once: true  # noqa: run-once[task]
      tags: always

    - name: Leave the hosts to the plays that they do select
      ansible.builtin.meta: end_play
      when: not baremetal_gpu_check.selected
      tags: always

  tasks:
    - name: Verification
      tags: gpu_verify
      block:
        - name: Preflight
          block:
            - name: Inspect the host
              baremetal.gpu.preflight:
                task: inspect
                report_as: verify
                operations: [verify]
                ignore_rollout: true
                default_wait: 3600
              register: baremetal_gpu_host

            - name: Prepare its request
              baremetal.gpu.verify_request:
                task: prepare
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts for the summary
              ansible.builtin.import_tasks: tasks/keep_host.yml

        - name: Count the pools' other hosts
          ansible.builtin.import_role:
            name: baremetal.gpu.gpu_node_pool
            tasks_from: peers.yml
            rolespec_validate: false

        - name: Request the tests, and see them through
          ansible.builtin.import_role:
            name: baremetal.gpu.gpu_verify
            tasks_from: serve.yml
            rolespec_validate: false

        - name: Finish
          ansible.builtin.import_tasks: tasks/finish.yml

        - name: Summary
          baremetal.gpu.run_report:
            task: verification
          register: baremetal_gpu_summary
          run_once: true  # noqa: run-once[task]

        - name: Give the verdict
          ansible.builtin.import_tasks: tasks/verdict.yml
