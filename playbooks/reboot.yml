---
- name: Reboot the hosts, and see it through
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Observe each host
      baremetal.gpu.role_step:
        step: start
        argument: reboot
      register: baremetal_gpu_host

    - name: Serve
      ansible.builtin.import_tasks: tasks/serve.yml
