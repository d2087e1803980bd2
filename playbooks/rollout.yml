---
- name: Bring each pool's nodes to its active configuration
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Observe each host and try the request on it
      baremetal.gpu.role_step:
        step: start
        argument: rollout
      register: baremetal_gpu_host

    - name: Roll
      ansible.builtin.import_tasks: tasks/roll.yml
