---
- name: Maintenance
  tags: gpu_maintenance
  block:
    - name: Enter maintenance
      baremetal.gpu.maintenance:
        task: enter
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

    - name: Take the first rounds
      ansible.builtin.include_tasks: ten_rounds.yml

    # A loop of includes is expanded in advance, and deep recursion is slow, so the loops are nested.
    - name: Take more rounds
      ansible.builtin.include_tasks: more_rounds.yml
      loop: "{{ range(30) | list }}"
      loop_control:
        loop_var: gpu_maintenance_outer
