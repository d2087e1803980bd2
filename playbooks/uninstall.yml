---
- name: Remove what the collection added, from idle hosts
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Observe each host
      baremetal.gpu.role_step:
        step: start
        argument: uninstall
      register: baremetal_gpu_host

    - name: Check that every host is idle, and take the Operator off them
      baremetal.gpu.role_step:
        step: leave_cluster
      register: baremetal_gpu_fleet
      run_once: true  # noqa: run-once[task]

    - name: Stop the run at the hosts that refuse it
      ansible.builtin.fail:
        msg: "{{ baremetal_gpu_fleet.refused[inventory_hostname] }}"
      when: inventory_hostname in baremetal_gpu_fleet.refused | default([])
      any_errors_fatal: true

    - name: Restore containerd, and remove the toolkit and the driver
      baremetal.gpu.role_step:
        step: uninstall
      register: baremetal_gpu_host

    - name: Summary
      baremetal.gpu.role_step:
        step: verdict
      register: baremetal_gpu_summary
      run_once: true  # noqa: run-once[task]

    - name: Give the verdict
      ansible.builtin.import_tasks: tasks/verdict.yml
