---
- name: Steer a rollout, a pool or a host
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Observe each host
      baremetal.gpu.role_step:
        step: start
        argument: control
      register: baremetal_gpu_host

    - name: Count the pools' other hosts
      ansible.builtin.import_role:
        name: baremetal.gpu.gpu_node_pool
        tasks_from: peers.yml
        rolespec_validate: false

    - name: Change the pools and the Nodes
      baremetal.gpu.role_step:
        step: control
      register: baremetal_gpu_pools
      run_once: true  # noqa: run-once[task]

    - name: Stop the run at the hosts that refuse it
      ansible.builtin.fail:
        msg: "{{ baremetal_gpu_pools.refused[inventory_hostname] }}"
      when: inventory_hostname in baremetal_gpu_pools.refused | default([])
      any_errors_fatal: true

    - name: Change the hosts' records
      baremetal.gpu.role_step:
        step: control_host
      register: baremetal_gpu_host

    - name: Return the nodes that were only waiting
      ansible.builtin.include_role:
        name: baremetal.gpu.gpu_maintenance
        rolespec_validate: false
      when: baremetal_gpu_pools.reopens

    - name: Finish
      ansible.builtin.import_tasks: tasks/finish.yml
