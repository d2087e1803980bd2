---
- name: Check the request, and download the driver everywhere
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  tasks:
    - name: Observe each host and try the request on it
      baremetal.gpu.role_step:
        step: preflight_driver
      register: baremetal_gpu_host

    - name: Check the whole request
      baremetal.gpu.role_step:
        step: check_rollout
      register: baremetal_gpu_fleet
      run_once: true  # noqa: run-once[task]

    - name: Stage the driver
      baremetal.gpu.role_step:
        step: stage
      register: baremetal_gpu_host

- name: Change the driver, on one idle host at a time
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  serial: 1
  tasks:
    - name: Open a window if it is this host's turn
      baremetal.gpu.role_step:
        step: take_turn
      register: baremetal_gpu_host

    - name: Take the host through its window
      ansible.builtin.include_role:
        name: baremetal.gpu.gpu_maintenance
      when: baremetal_gpu_host.maintenance_due | default(false)

    - name: Read the result back
      baremetal.gpu.role_step:
        step: look_again
      register: baremetal_gpu_host

- name: Report
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  gather_facts: false
  tasks:
    - name: Summary
      baremetal.gpu.role_step:
        step: summary
      register: baremetal_gpu_summary
      run_once: true  # noqa: run-once[task]

    - name: Give the verdict
      ansible.builtin.import_tasks: tasks/verdict.yml
