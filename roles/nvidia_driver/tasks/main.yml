---
- name: Driver
  tags: nvidia_driver
  block:
    - name: Install and hold the driver
      baremetal.gpu.component:
        task: apply
        name: driver
        first_reboot: true
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

    - name: Leave if no reboot is due
      ansible.builtin.meta: end_role
      when: not (baremetal_gpu_host.maintenance_due | default(false))

    - name: Reboot a new host into its driver
      ansible.builtin.include_role:
        name: baremetal.gpu.gpu_maintenance
        rolespec_validate: false
