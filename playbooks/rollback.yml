---
- name: Return each pool to an earlier revision
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Observe each host
      baremetal.gpu.role_step:
        step: start
        argument: rollback
      register: baremetal_gpu_host

    - name: Roll
      ansible.builtin.import_tasks: tasks/roll.yml
