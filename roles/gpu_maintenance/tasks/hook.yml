---
- name: Run a hook
  vars:
    gpu_maintenance_event: "{{ baremetal_gpu_host.hook_facts }}"
  block:
    # The check before the first cordon could not follow what depends on this host or this event.
    - name: Load its tasks
      baremetal.gpu.load_hook:
        path: "{{ baremetal_gpu_host.hook }}"

    # For an import in the hook, ansible-core 2.18 evaluates this path again, with no host but with the loop's item.
    - name: Run its tasks
      ansible.builtin.include_tasks: "{{ gpu_maintenance_hook }}"
      loop: ["{{ baremetal_gpu_host.hook }}"]
      loop_control:
        loop_var: gpu_maintenance_hook

    - name: Note that they passed
      baremetal.gpu.maintenance:
        task: record_hook
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  rescue:
    - name: Note that they failed
      baremetal.gpu.maintenance:
        task: record_hook
        failed: true
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
