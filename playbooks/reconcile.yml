---
- name: Serve reboot requests, and finish what earlier runs left
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Observe each host
      baremetal.gpu.role_step:
        step: start
        argument: reconcile
      register: baremetal_gpu_host

    - name: Serve
      ansible.builtin.import_tasks: tasks/serve.yml
