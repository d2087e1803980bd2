---
- name: Name what is wrong with the GPU hosts, changing nothing
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Examine each host
      baremetal.gpu.role_step:
        step: start
        argument: doctor
      register: baremetal_gpu_host

    - name: Summary
      baremetal.gpu.role_step:
        step: doctor
      register: baremetal_gpu_summary
      run_once: true  # noqa: run-once[task]

    - name: Give the verdict
      ansible.builtin.import_tasks: tasks/verdict.yml
