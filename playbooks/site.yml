---
- name: Bring GPU hosts from bare to serving, without disturbing a job
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Observe each host and try the request on it
      baremetal.gpu.role_step:
        step: start
        argument: site
      register: baremetal_gpu_host

    - name: Settle each pool's configuration
      ansible.builtin.import_role:
        name: baremetal.gpu.gpu_node_pool
        tasks_from: settle.yml
        rolespec_validate: false

    - name: Driver
      ansible.builtin.import_role:
        name: baremetal.gpu.nvidia_driver
        rolespec_validate: false

    - name: Toolkit
      ansible.builtin.import_role:
        name: baremetal.gpu.nvidia_toolkit
        rolespec_validate: false

    - name: Runtime
      ansible.builtin.import_role:
        name: baremetal.gpu.nvidia_containerd
        rolespec_validate: false

    - name: Slurm
      ansible.builtin.import_role:
        name: baremetal.gpu.gpu_maintenance
        tasks_from: slurm.yml
        rolespec_validate: false

    - name: Health gate
      ansible.builtin.import_role:
        name: baremetal.gpu.gpu_health
        rolespec_validate: false

    - name: Operator
      ansible.builtin.import_role:
        name: baremetal.gpu.gpu_operator
        tasks_from: cluster.yml
        rolespec_validate: false

    - name: Summary
      baremetal.gpu.role_step:
        step: summary
      register: baremetal_gpu_summary
      run_once: true  # noqa: run-once[task]

    - name: Give the verdict
      ansible.builtin.import_tasks: tasks/verdict.yml
