---
- name: Bring GPU hosts from bare to serving, without disturbing a job
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  pre_tasks:
    - name: Observe each host and try the request on it
      baremetal.gpu.role_step:
        step: preflight
      register: baremetal_gpu_host

    - name: Check the whole request
      baremetal.gpu.role_step:
        step: check_request
      run_once: true  # noqa: run-once[task]
  roles:
    - baremetal.gpu.nvidia_driver
    - baremetal.gpu.nvidia_toolkit
    - baremetal.gpu.nvidia_containerd
    - baremetal.gpu.gpu_health
    - baremetal.gpu.gpu_operator
  post_tasks:
    - name: Summary
      baremetal.gpu.role_step:
        step: summary
      register: baremetal_gpu_summary
      run_once: true  # noqa: run-once[task]

    - name: Give the verdict
      ansible.builtin.import_tasks: tasks/verdict.yml
