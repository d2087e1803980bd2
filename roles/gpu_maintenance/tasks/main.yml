---
# A task costs a fork and two events for each host that meets it, even if it is skipped. So the rounds are taken in
# shifts, and a host that only waits sits those out. docs/architecture.md has the rest.
- name: Maintenance
  tags: gpu_maintenance
  block:
    - name: Enter maintenance
      baremetal.gpu.maintenance:
        task: enter
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
    - name: Take the first shift
      ansible.builtin.include_role:
        name: baremetal.gpu.gpu_maintenance
        tasks_from: rounds_of_a_shift.yml
        rolespec_validate: false
    - name: Take ten more
      ansible.builtin.import_tasks: ten_shifts.yml
    - name: Take a hundred more
      ansible.builtin.include_tasks: hundred_shifts.yml
    - &thousand
      name: Take a thousand more
      ansible.builtin.include_tasks: thousand_shifts.yml
    - *thousand
    - *thousand
