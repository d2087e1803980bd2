---
- name: Show where each pool and node stands, changing nothing
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  pre_tasks:
    - name: Check that the tags select something
      baremetal.gpu.preflight:
        task: check_tags
        roles: [gpu_maintenance]
      register: baremetal_gpu_check
      run_once: true  # noqa: run-once[task]
      tags: always

    - name: Leave the hosts to the plays that they do select
      ansible.builtin.meta: end_play
      when: not baremetal_gpu_check.selected
      tags: always

  tasks:
    - name: Status
      tags: gpu_maintenance
      block:
        - name: Hosts
          block:
            - name: Read each host's record
              baremetal.gpu.run_report:
                task: read_status
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts for the summary
              ansible.builtin.import_tasks: tasks/keep_host.yml
        - name: Show the status
          baremetal.gpu.run_report:
            task: status
          register: baremetal_gpu_summary
          run_once: true  # noqa: run-once[task]
        - name: Give the verdict
          ansible.builtin.import_tasks: tasks/verdict.yml
