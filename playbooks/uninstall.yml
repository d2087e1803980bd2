---
- name: Remove what the collection added, from idle hosts
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  pre_tasks:
    - name: Check that the tags select something
      baremetal.gpu.preflight:
        task: check_tags
        inseparable: [gpu_node_pool, nvidia_driver, nvidia_toolkit, gpu_settings, nvidia_containerd, gpu_runtime, gpu_maintenance, gpu_operator]
      register: baremetal_gpu_check
      run_once: true  # noqa: run-once[task]
      tags: always

    - name: Leave the hosts to the plays that they do select
      ansible.builtin.meta: end_play
      when: not baremetal_gpu_check.selected
      tags: always

  tasks:
    - name: Preflight
      block:
        - name: Inspect the host
          baremetal.gpu.preflight:
            task: inspect
            report_as: uninstall
          register: baremetal_gpu_host
      rescue:
        - name: Keep failed hosts for the summary
          ansible.builtin.import_tasks: tasks/keep_host.yml

    - name: Check that every host is idle, and take the Operator off them
      baremetal.gpu.node_uninstall:
        task: leave_cluster
      register: baremetal_gpu_fleet
      run_once: true  # noqa: run-once[task]

    - name: Stop the run at the hosts that refuse it
      ansible.builtin.fail:
        msg: "{{ baremetal_gpu_fleet.refused[inventory_hostname] }}"
      when: inventory_hostname in baremetal_gpu_fleet.refused | default([])
      any_errors_fatal: true

    - name: Hosts
      block:
        - name: Restore the container runtimes, and remove the toolkit and the driver
          baremetal.gpu.node_uninstall:
            task: remove_components
          register: baremetal_gpu_host
      rescue:
        - name: Keep failed hosts for the summary
          ansible.builtin.import_tasks: tasks/keep_host.yml

    - name: Summary
      baremetal.gpu.run_report:
        task: findings
        done: uninstalled
      register: baremetal_gpu_summary
      run_once: true  # noqa: run-once[task]

    - name: Give the verdict
      ansible.builtin.import_tasks: tasks/verdict.yml
