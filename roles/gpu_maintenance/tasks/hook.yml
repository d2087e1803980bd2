---
- name: Run a hook
  vars:
    gpu_maintenance_event: "{{ baremetal_gpu_host.hook_facts }}"
  block:
    - name: Run its tasks
      ansible.builtin.include_tasks: "{{ baremetal_gpu_host.hook }}"

    - name: Note that they passed
      baremetal.gpu.role_step:
        step: note_hook
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  rescue:
    - name: Note that they failed
      baremetal.gpu.role_step:
        step: note_hook
        argument: failed
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
