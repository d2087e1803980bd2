---
- name: Name what is wrong with the GPU hosts, changing nothing
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  pre_tasks:
    - name: Check that the tags select something
      baremetal.gpu.preflight:
        task: check_tags
        roles: [gpu_health]
      register: baremetal_gpu_check
      run_once: true  # noqa: run-once[task]
      tags: always

    - name: Leave the hosts to the plays that they do select
      ansible.builtin.meta: end_play
      when: not baremetal_gpu_check.selected
      tags: always

  tasks:
    - name: Diagnosis
      tags: gpu_health
      block:
        - name: Preflight
          block:
            - name: Inspect the host and read its health
              baremetal.gpu.preflight:
                task: inspect
                report_as: doctor
                plan: [health]
                expect_declared_version: true
                ask_slurm: false
              register: baremetal_gpu_host

            - name: Collect its findings
              baremetal.gpu.health_gate:
                task: read
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts for the summary
              ansible.builtin.import_tasks: tasks/keep_host.yml

        - name: Show the health report
          baremetal.gpu.run_report:
            task: health
          register: baremetal_gpu_summary
          run_once: true  # noqa: run-once[task]

        - name: Give the verdict
          ansible.builtin.import_tasks: tasks/verdict.yml
