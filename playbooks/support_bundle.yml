---
- name: Write an archive for the vendor about each GPU host, changing nothing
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
    - name: Support bundle
      tags: gpu_health
      block:
        - name: Preflight
          block:
            - name: Inspect the host, its health and its GPUs' history
              baremetal.gpu.support_bundle:
                task: inspect
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts, for what the cluster and the BMC can tell
              ansible.builtin.import_tasks: tasks/keep_host.yml

        - name: Find each host's Node
          baremetal.gpu.support_bundle:
            task: find_nodes
          register: baremetal_gpu_fleet
          run_once: true  # noqa: run-once[task]

        - name: Collection
          block:
            - name: Collect the evidence and write the archive
              baremetal.gpu.support_bundle:
                task: write
              register: baremetal_gpu_host
          rescue:
            - name: Keep failed hosts for the summary
              ansible.builtin.import_tasks: tasks/keep_host.yml

        - name: List the archives
          baremetal.gpu.support_bundle:
            task: report
          register: baremetal_gpu_summary
          run_once: true  # noqa: run-once[task]

        - name: Give the verdict
          ansible.builtin.import_tasks: tasks/verdict.yml
